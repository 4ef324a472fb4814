// Package config reads gputoll's configuration file. docs/configuration.md describes each key.
package config

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/costcentre"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/bills"
	"github.com/gputoll/gputoll/internal/model/sampling"
	"github.com/gputoll/gputoll/internal/model/settings"
)

// Config is the whole file.
type Config struct {
	DataDir  string `yaml:"data_dir"`
	LogLevel string `yaml:"log_level"`
	Listen   Listen `yaml:"listen"`
	TLS      TLS    `yaml:"tls"`
	Auth     Auth   `yaml:"auth"`

	Pricing     pricing.Config           `yaml:",inline"`
	Idle        statement.IdlePolicy     `yaml:"idle"`
	External    statement.ExternalPolicy `yaml:"external"`
	CostCentres costcentre.Config        `yaml:"cost_centres"`
	Bills       bills.Config             `yaml:"bills"`
	Statements  Statements               `yaml:"statements"`
	// RequestRetention is how long single requests are kept. Zero is for ever.
	RequestRetention time.Duration `yaml:"request_retention"`

	Content      settings.Content           `yaml:"content"`
	Langfuse     Langfuse                   `yaml:"langfuse"`
	OTLP         []OTLP                     `yaml:"otlp"`
	Sampling     Sampling                   `yaml:"sampling"`
	Teams        map[string]Team            `yaml:"teams"`
	ServiceNames []settings.ServiceNameRule `yaml:"service_names"`
	Correlate    Correlate                  `yaml:"correlate"`
	Queues       Queues                     `yaml:"queues"`

	ScrapeInterval time.Duration `yaml:"scrape_interval"`
	Alerts         Alerts        `yaml:"alerts"`
	LiteLLM        LiteLLM       `yaml:"litellm"`
	Storage        Storage       `yaml:"storage"`

	// Tariff is worked out from Pricing.
	Tariff *pricing.Tariff `yaml:"-"`
	// CostCentreTable is read from CostCentres.
	CostCentreTable costcentre.Table `yaml:"-"`
	// CostCentreWarnings are what to check in it before a close.
	CostCentreWarnings []string `yaml:"-"`
}

// Listen holds the addresses to listen on. An empty OTLP address turns that protocol off.
type Listen struct {
	OTLPGRPC string `yaml:"otlp_grpc"`
	OTLPHTTP string `yaml:"otlp_http"`
	HTTP     string `yaml:"http"`
}

// Langfuse is one Langfuse project.
type Langfuse struct {
	Host      string              `yaml:"host"`
	PublicKey string              `yaml:"public_key"`
	SecretKey configopaque.String `yaml:"secret_key"`
	// PublicURL is where people open Langfuse, when that is not Host.
	PublicURL string `yaml:"public_url"`
	// ProjectID is for links. Without it Langfuse is asked.
	ProjectID string `yaml:"project_id"`
	// CAFile is a private certificate authority to trust besides the system's.
	CAFile string `yaml:"ca_file"`
	// MakeRoot is for callers that send a traceparent and no spans.
	MakeRoot bool `yaml:"make_root"`
}

// Sampling says which traces reach Langfuse.
type Sampling struct {
	Baseline float64                `yaml:"baseline"`
	Slow     sampling.Limits        `yaml:"slow"`
	Models   []sampling.ModelLimits `yaml:"models"`
	// KeepBackground leaves the traces that serve no request to the baseline.
	KeepBackground bool `yaml:"keep_background"`
}

// Team holds what differs for one team. Zero values inherit.
type Team struct {
	Content  settings.Content `yaml:"content"`
	Baseline *float64         `yaml:"baseline"`
	Langfuse *Langfuse        `yaml:"langfuse"`
	// Budget is per month, in the currency.
	Budget *decimal.Decimal `yaml:"budget"`
}

// Correlate holds the settings of llm_correlate.
type Correlate struct {
	Grace           time.Duration `yaml:"grace"`
	MaxCallDuration time.Duration `yaml:"max_call_duration"`
	MaxBytes        ByteSize      `yaml:"max_bytes"`
	MaxMemoryBytes  ByteSize      `yaml:"max_memory_bytes"`
}

// Queues holds the disk budgets of the exporters.
type Queues struct {
	UsageBytes      ByteSize `yaml:"usage_bytes"`
	LangfuseBytes   ByteSize `yaml:"langfuse_bytes"`
	OTLPBytes       ByteSize `yaml:"otlp_bytes"`
	DeadLetterBytes ByteSize `yaml:"dead_letter_bytes"`
	// MinFreeBytes is the disk space that trace data leaves to metering.
	MinFreeBytes ByteSize `yaml:"min_free_bytes"`
	// Fsync makes what was acknowledged survive a power loss as well as a crash.
	Fsync bool `yaml:"fsync"`
}

// Statements holds the settings of statements.
type Statements struct {
	Issuer string `yaml:"issuer"`
	// Settling is how long after its end a month waits for late usage.
	Settling time.Duration `yaml:"settling"`
	// MinCoverage is the share of the engines' token counts that the ledger must have for a month to close.
	MinCoverage decimal.Decimal    `yaml:"min_coverage"`
	Journal     statement.Accounts `yaml:"journal"`
}

func defaults() *Config {
	policy, correlate := sampling.DefaultPolicy(), settings.DefaultCorrelation()
	return &Config{
		DataDir:          "./gputoll-data",
		LogLevel:         "info",
		Listen:           Listen{OTLPGRPC: "127.0.0.1:4317", OTLPHTTP: "127.0.0.1:4318", HTTP: "127.0.0.1:4380"},
		Pricing:          pricing.Config{Currency: "EUR", Timezone: "UTC"},
		Idle:             statement.IdlePlatform,
		Statements:       Statements{Issuer: "GPU platform", Settling: 24 * time.Hour, MinCoverage: decimal.New(98, -2)},
		RequestRetention: 400 * 24 * time.Hour,
		Content:          settings.ContentDrop,
		Sampling:         Sampling{Baseline: policy.Baseline, Slow: policy.Slow},
		Correlate: Correlate{
			Grace: correlate.Grace, MaxCallDuration: correlate.MaxCallDuration,
			MaxBytes: ByteSize(correlate.MaxBytes), MaxMemoryBytes: ByteSize(correlate.MaxMemoryBytes),
		},
		Queues:         Queues{UsageBytes: 4 << 30, LangfuseBytes: 4 << 30, OTLPBytes: 1 << 30, DeadLetterBytes: 256 << 20, MinFreeBytes: 128 << 20},
		ScrapeInterval: 15 * time.Second,
		Alerts:         defaultAlerts(),
		LiteLLM:        defaultLiteLLM(),
	}
}

// Load reads and checks a file. With an empty path it returns the defaults.
func Load(path string) (*Config, error) {
	if path == "" {
		return Parse(nil)
	}
	text, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	config, err := parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Parse reads and checks the text of a file.
func Parse(text []byte) (*Config, error) { return parse(text, ".") }

// parse looks for the cost centres' file in dir.
func parse(text []byte, dir string) (_ *Config, err error) {
	config, secrets := defaults(), make(hidden)
	defer func() {
		if err != nil {
			err = secrets.from(err)
		}
	}()
	if err := decodeYAML(text, config, secrets); err != nil {
		return nil, err
	}
	if config.Tariff, err = pricing.NewTariff(config.Pricing); err != nil {
		return nil, err
	}
	if config.CostCentreTable, config.CostCentreWarnings, err = costcentre.LoadWithWarnings(config.CostCentres, dir, config.Tariff.Zone.Location); err != nil {
		return nil, under("cost_centres", err)
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	return config, nil
}

func readSmallFile(path string) ([]byte, error) {
	const maxBytes = 4 << 20
	if info, err := os.Stat(path); err == nil && info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 4 MiB", path)
	}
	return os.ReadFile(path)
}

// SamplingPolicy returns sampling together with the teams' baselines.
func (c *Config) SamplingPolicy() sampling.Policy {
	policy := sampling.Policy{Baseline: c.Sampling.Baseline, Teams: make(map[string]float64), Slow: c.Sampling.Slow, Models: c.Sampling.Models}
	for id, team := range c.Teams {
		if team.Baseline != nil {
			policy.Teams[id] = *team.Baseline
		}
	}
	return policy
}

// StatementSettings returns the settings of the books.
func (c *Config) StatementSettings() statement.Settings {
	return statement.Settings{
		Basis:  statement.Basis{Tariff: c.Tariff, CostCentres: c.CostCentreTable, Idle: c.Idle, External: c.External},
		Issuer: c.Statements.Issuer, Settling: c.Statements.Settling, MinCoverage: c.Statements.MinCoverage, Accounts: c.Statements.Journal,
	}
}
