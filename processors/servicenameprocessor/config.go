package servicenameprocessor

import (
	"errors"

	"github.com/gputoll/gputoll/internal/model/settings"
)

// Config is the configuration of llm_service_name.
type Config struct {
	// Rules are tried in order. Without a match the name comes from Kubernetes or the host.
	Rules []Rule `mapstructure:"rules"`
	// Default names an engine about which nothing else is known.
	Default string `mapstructure:"default"`
}

// Rule gives its Name to the senders that fit its Attributes and its Address. A rule without either fits every sender.
type Rule = settings.ServiceNameRule

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	if c.Default == "" {
		return errors.New("default must not be empty")
	}
	return nil
}
