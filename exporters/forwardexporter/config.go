package forwardexporter

import (
	"errors"
	"net/url"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/gputoll/gputoll/exporters/forwardexporter/internal/metadata"
	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
)

// Config is the configuration of llm_forward.
type Config struct {
	HTTP confighttp.ClientConfig `mapstructure:",squash"`
	// Token is sent as a bearer token, unless it is empty.
	Token configopaque.String `mapstructure:"token"`
	// MinFreeBytes is the space on the disk of Directory that is left to metering. Zero reserves none.
	MinFreeBytes int64  `mapstructure:"min_free_bytes"`
	Directory    string `mapstructure:"directory"`

	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

func newDefaultConfig() component.Config {
	config := &Config{HTTP: confighttp.NewDefaultClientConfig(), Queue: metadata.NewDefaultSendingQueueConfig(), Retry: configretry.NewDefaultBackOffConfig()}
	// Both waits are well within the time for which llm_edges waits for an edge.
	config.HTTP.Timeout, config.HTTP.Compression = 20*time.Second, configcompression.TypeZstd
	config.Retry.InitialInterval, config.Retry.MaxInterval, config.Retry.MaxElapsedTime = 100*time.Millisecond, 2*time.Second, 0
	return config
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if u, err := url.Parse(c.HTTP.Endpoint); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return errors.New("endpoint must be an OTLP/HTTP address, starting with http:// or https://")
	}
	return c.queueSettings().Validate()
}

func (c *Config) queueSettings() edgequeue.Settings {
	return edgequeue.Settings{Queue: c.Queue, Retry: c.Retry, MinFreeBytes: c.MinFreeBytes, Directory: c.Directory}
}
