package samplingprocessor

import (
	"errors"

	"github.com/gputoll/gputoll/internal/model/sampling"
)

// Config is the configuration of llm_tail_sampling.
type Config struct {
	// Baseline is the share of healthy traces that is kept.
	Baseline float64 `mapstructure:"baseline"`
	// Teams overrides Baseline by team id.
	Teams map[string]float64 `mapstructure:"teams"`
	// Slow holds the limits past which a call is kept. Zero turns a limit off.
	Slow Limits `mapstructure:"slow"`
	// Models overrides Slow for the first entry whose glob fits the served or the public name.
	Models []ModelLimits `mapstructure:"models"`
	// KeepBackground leaves to the baseline the traces in which the gateway or an engine serves no request and nothing fails.
	KeepBackground bool `mapstructure:"keep_background"`
	// Directory keeps the list of kept traces across restarts. When empty, it is in memory only.
	Directory string `mapstructure:"directory"`
	// KeptTraces is how many kept traces are remembered, at about 50 bytes each.
	KeptTraces int `mapstructure:"kept_traces"`
}

// Limits say when a call is slow, by Duration, TimeToFirstToken, TimePerOutputToken and Queue. A nil limit is inherited.
type Limits = sampling.Limits

// ModelLimits are the Slow limits of the models that fit the glob Model.
type ModelLimits = sampling.ModelLimits

// NewDefaultConfig returns the defaults.
func NewDefaultConfig() *Config {
	policy := sampling.DefaultPolicy()
	return &Config{Baseline: policy.Baseline, Slow: policy.Slow, KeptTraces: 250_000}
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	if err := c.policy().Validate(); err != nil {
		return err
	}
	if c.KeptTraces < 2 {
		return errors.New("kept_traces must be at least 2")
	}
	return nil
}
