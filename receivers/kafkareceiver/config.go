package kafkareceiver

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/gputoll/gputoll/internal/transport/kafka"
)

// Config is the configuration of the llm_kafka receiver.
type Config struct {
	Client kafka.ClientConfig `mapstructure:",squash"`
	Group  string             `mapstructure:"group"`
	// SessionTimeout is how long a dead collector keeps its domains.
	SessionTimeout time.Duration `mapstructure:"session_timeout"`
	// EdgeTimeout is how long a silent edge is waited for, while others write.
	EdgeTimeout time.Duration `mapstructure:"edge_timeout"`
	// History is how far back the next owner reads at least, to learn of released calls and kept traces.
	History time.Duration `mapstructure:"history"`
}

func newDefaultConfig() component.Config {
	return &Config{Client: kafka.NewDefaultClientConfig(), Group: "gputoll", SessionTimeout: 10 * time.Second, EdgeTimeout: 30 * time.Second, History: 5 * time.Minute}
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	switch {
	case c.Group == "":
		return errors.New("group must not be empty")
	case c.SessionTimeout < time.Second:
		return errors.New("session_timeout must be at least 1s, and most brokers want 6s")
	case c.EdgeTimeout <= longestSilence:
		return errors.New("edge_timeout must be more than 2s, because an idle edge writes once a second")
	case c.History < 2*c.EdgeTimeout:
		return errors.New("history must be at least twice edge_timeout, so that a replay meets every edge")
	}
	return c.Client.Check()
}
