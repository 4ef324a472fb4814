package sampling

import (
	"errors"
	"fmt"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

// Limits say when a call is slow. A nil limit is inherited.
type Limits struct {
	Duration           *time.Duration `mapstructure:"duration,omitempty" yaml:"duration"`
	TimeToFirstToken   *time.Duration `mapstructure:"time_to_first_token,omitempty" yaml:"time_to_first_token"`
	TimePerOutputToken *time.Duration `mapstructure:"time_per_output_token,omitempty" yaml:"time_per_output_token"`
	Queue              *time.Duration `mapstructure:"queue,omitempty" yaml:"queue"`
}

// ModelLimits are the limits of the models that fit a glob.
type ModelLimits struct {
	Model string `mapstructure:"model" yaml:"model"`
	Slow  Limits `mapstructure:"slow" yaml:"slow"`
}

type limit struct {
	reason  Reason
	measure func(*match.Request) time.Duration
	value   *time.Duration
}

// list puts causes before their effects: a long queue also delays the first token.
func (l Limits) list() [4]limit {
	return [...]limit{
		{ReasonQueue, func(r *match.Request) time.Duration { return r.Timings.Queue }, l.Queue},
		{ReasonFirstToken, func(r *match.Request) time.Duration { return r.Timings.FirstToken }, l.TimeToFirstToken},
		{ReasonPerToken, func(r *match.Request) time.Duration { return r.PerToken }, l.TimePerOutputToken},
		{ReasonDuration, (*match.Request).Duration, l.Duration},
	}
}

// Validate implements xconfmap.Validator.
func (l Limits) Validate() error {
	for _, limit := range l.list() {
		if limit.value != nil && *limit.value < 0 {
			return fmt.Errorf("%s must not be negative", limit.reason)
		}
	}
	return nil
}

// Validate implements xconfmap.Validator.
func (m ModelLimits) Validate() error {
	if m.Model == "" {
		return errors.New("model is required")
	}
	return nil
}
