package settings

import (
	"errors"
	"time"
)

// Correlation bounds how long and how much llm_correlate holds. That component's Config describes each field.
type Correlation struct {
	Grace, MaxCallDuration   time.Duration
	MaxBytes, MaxMemoryBytes int64
}

// DefaultCorrelation returns the defaults.
func DefaultCorrelation() Correlation {
	return Correlation{Grace: 15 * time.Second, MaxCallDuration: 15 * time.Minute, MaxBytes: 2 << 30, MaxMemoryBytes: 256 << 20}
}

// Validate names the first key that is out of range.
func (c Correlation) Validate() error {
	switch {
	case c.Grace < 10*time.Millisecond:
		return errors.New("grace must be at least 10ms")
	case c.MaxCallDuration < c.Grace:
		return errors.New("max_call_duration must not be shorter than grace")
	case c.MaxBytes <= 0:
		return errors.New("max_bytes must be positive")
	case c.MaxMemoryBytes <= 0:
		return errors.New("max_memory_bytes must be positive")
	}
	return nil
}
