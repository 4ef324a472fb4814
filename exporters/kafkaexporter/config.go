package kafkaexporter

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/exporters/kafkaexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/transport/kafka"
)

const minMessageBytes, maxMessageBytes = 16 << 10, 64 << 20

// Config is the configuration of the llm_kafka exporter.
type Config struct {
	Client kafka.ClientConfig `mapstructure:",squash"`
	// Domains are those that this edge serves. The first takes the spans whose resource names none of them.
	Domains []string `mapstructure:"domains"`
	// MaxMessageBytes bounds a record before compression.
	MaxMessageBytes int `mapstructure:"max_message_bytes"`
	// MinFreeBytes is the space on the disk of Directory that is left to metering. Zero reserves none.
	MinFreeBytes int64  `mapstructure:"min_free_bytes"`
	Directory    string `mapstructure:"directory"`

	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

func newDefaultConfig() component.Config {
	config := &Config{
		Client: kafka.NewDefaultClientConfig(), Domains: []string{"default"}, MaxMessageBytes: 1_000_000,
		Queue: metadata.NewDefaultSendingQueueConfig(), Retry: configretry.NewDefaultBackOffConfig(),
	}
	// Well within the time for which a domain's owner waits for an edge.
	config.Retry.InitialInterval, config.Retry.MaxInterval, config.Retry.MaxElapsedTime = 100*time.Millisecond, 2*time.Second, 0
	return config
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if len(c.Domains) == 0 {
		return errors.New("domains must list one or more names")
	}
	for i, domain := range c.Domains {
		if !kafka.NamePart.MatchString(domain) {
			return fmt.Errorf("domains: %q must be 1 to 120 letters, digits, dots, dashes or underscores", domain)
		}
		if slices.Contains(c.Domains[:i], domain) {
			return fmt.Errorf("domains: %q is listed twice", domain)
		}
	}
	if c.MaxMessageBytes < minMessageBytes || c.MaxMessageBytes > maxMessageBytes {
		return fmt.Errorf("max_message_bytes must be from %d to %d", minMessageBytes, maxMessageBytes)
	}
	return errors.Join(c.Client.Check(), c.queueSettings().Validate())
}

func (c *Config) queueSettings() edgequeue.Settings {
	return edgequeue.Settings{Queue: c.Queue, Retry: c.Retry, MinFreeBytes: c.MinFreeBytes, Directory: c.Directory}
}
