package usageexporter

import (
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/gputoll/gputoll/exporters/usageexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/transport/costclient"
)

// Config is the configuration of llm_usage.
type Config struct {
	CostService costclient.Config `mapstructure:",squash"`
	// Queue survives a restart only when its storage is set.
	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

func newDefaultConfig() component.Config {
	// Usage is never given up on.
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval, retry.MaxInterval, retry.MaxElapsedTime = 500*time.Millisecond, 5*time.Second, 0

	return &Config{CostService: costclient.NewDefaultConfig(), Queue: metadata.NewDefaultSendingQueueConfig(), Retry: retry}
}
