package correlateprocessor

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/gputoll/gputoll/internal/model/settings"
)

// Config is the configuration of llm_correlate.
type Config struct {
	// Directory holds the log. When empty, a temporary one is used and everything is released at shutdown.
	Directory string `mapstructure:"directory"`
	// Fsync makes held spans survive a power loss as well as a crash.
	Fsync bool `mapstructure:"fsync"`
	// Grace is how long after its latest span a call is released. Both SDKs batch for 5 s.
	Grace time.Duration `mapstructure:"grace"`
	// MaxCallDuration is how long other spans wait for their call, and how long a released call is remembered.
	MaxCallDuration time.Duration `mapstructure:"max_call_duration"`
	// MaxBytes bounds the held spans on disk. Past it, spans are released early.
	MaxBytes int64 `mapstructure:"max_bytes"`
	// MaxMemoryBytes bounds the index of held spans and the memory of released calls.
	MaxMemoryBytes int64 `mapstructure:"max_memory_bytes"`
	// MinFreeBytes is the disk space that is left to metering. Zero reserves none.
	MinFreeBytes int64 `mapstructure:"min_free_bytes"`
	// SamplerFollows says that llm_tail_sampling is the next stage, so that what it would drop need not be passed on.
	SamplerFollows bool `mapstructure:"sampler_follows"`
	// Edges names an llm_edges extension. Spans then wait by the clock of the slowest edge collector.
	Edges *component.ID `mapstructure:"edges"`
}

// NewDefaultConfig returns the defaults.
func NewDefaultConfig() *Config {
	d := settings.DefaultCorrelation()
	return &Config{Grace: d.Grace, MaxCallDuration: d.MaxCallDuration, MaxBytes: d.MaxBytes, MaxMemoryBytes: d.MaxMemoryBytes}
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	bounds := settings.Correlation{Grace: c.Grace, MaxCallDuration: c.MaxCallDuration, MaxBytes: c.MaxBytes, MaxMemoryBytes: c.MaxMemoryBytes}
	if err := bounds.Validate(); err != nil {
		return err
	}
	if c.MinFreeBytes < 0 {
		return errors.New("min_free_bytes must not be negative")
	}
	return nil
}

// The shares of MaxMemoryBytes.
func (c *Config) indexBytes() int64      { return c.MaxMemoryBytes / 8 * 7 }
func (c *Config) rememberedBytes() int64 { return c.MaxMemoryBytes / 16 }
func (c *Config) seenBytes() int64       { return c.MaxMemoryBytes / 16 }
