package config

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
)

// LiteLLM says where the gateway is. Everything in it is optional.
type LiteLLM struct {
	// URL is the proxy's address, and Key a key that may read /model/info and /metrics. To write prices it must be an admin's.
	URL string              `yaml:"url"`
	Key configopaque.String `yaml:"key"`
	// Metrics are the proxies' /metrics addresses, in the forms of a pool's metrics.
	Metrics []string `yaml:"metrics"`
	// Database is the connection string of LiteLLM's PostgreSQL, whose spend logs are read.
	Database          configopaque.String `yaml:"database"`
	SpendLogsInterval time.Duration       `yaml:"spend_logs_interval"`
	Prices            LiteLLMPrices       `yaml:"prices"`
}

// LiteLLMPrices says which prices the proxy should have, and how often the cost service writes them.
type LiteLLMPrices struct {
	// Interval is 0 for never.
	Interval   time.Duration `yaml:"interval"`
	SpreadIdle bool          `yaml:"spread_idle"`
	// Tolerance is the share by which the proxy may be off a measured price, or one with idle cost.
	Tolerance float64 `yaml:"tolerance"`
}

func defaultLiteLLM() LiteLLM {
	return LiteLLM{SpendLogsInterval: time.Minute, Prices: LiteLLMPrices{Tolerance: 0.02}}
}

// validate leaves Database to the service that connects: it can name files that only that machine has.
func (l LiteLLM) validate() error {
	switch prices := l.Prices; {
	case l.SpendLogsInterval < time.Second:
		return errors.New("spend_logs_interval must be at least 1s")
	case prices.Interval != 0 && prices.Interval < time.Second:
		return errors.New("prices.interval must be at least 1s, or 0s for no schedule")
	case !(prices.Tolerance >= 0 && prices.Tolerance < 1): // also NaN
		return errors.New("prices.tolerance must be at least 0 and below 1, such as 0.02 for 2%")
	case prices.Interval == 0:
		return nil
	case l.URL == "":
		return errors.New("prices.interval needs url, the address of the proxy")
	}
	return under("url", checkURL(l.URL))
}
