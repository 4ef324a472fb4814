package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Alerts holds the settings of alerting. docs/alerts.md describes them.
type Alerts struct {
	// Alertmanagers all get every alert.
	Alertmanagers []string `yaml:"alertmanagers"`
	// ExternalURL is where people open gputoll, for the links to runbooks. Empty means listen.http.
	ExternalURL string        `yaml:"external_url"`
	Interval    time.Duration `yaml:"interval"`
	// For is how long a condition must hold. Zero fires at once.
	For time.Duration `yaml:"for"`
	// Window is how far back traffic and counters are judged.
	Window time.Duration `yaml:"window"`

	// A queue is a backlog above these depths.
	EngineWaiting   float64 `yaml:"engine_waiting"`
	GatewayWaiting  float64 `yaml:"gateway_waiting"`
	LangfuseWaiting float64 `yaml:"langfuse_waiting"`
	// MinMatched is the share of engine requests that must find their gateway call.
	MinMatched float64 `yaml:"min_matched"`

	// Collectors are the /metrics addresses of collectors in other processes.
	Collectors []string `yaml:"collectors"`
	// StatsD is the UDP address on which Langfuse's queue depth arrives. Empty turns it off.
	StatsD string `yaml:"statsd"`
}

func defaultAlerts() Alerts {
	return Alerts{
		Interval: 15 * time.Second, For: 5 * time.Minute, Window: 10 * time.Minute,
		EngineWaiting: 5, GatewayWaiting: 500, LangfuseWaiting: 1000, MinMatched: 0.9,
	}
}

func (a Alerts) validate() error {
	var problems []error
	require := func(holds bool, message string) {
		if !holds {
			problems = append(problems, errors.New(message))
		}
	}
	require(a.Interval >= 10*time.Millisecond, "interval must be at least 10ms")
	require(a.For >= 0, "for must not be negative")
	require(a.Window >= time.Second && a.Window <= 24*time.Hour, "window must be from 1s to 24h")
	require(a.EngineWaiting >= 0 && a.GatewayWaiting >= 0 && a.LangfuseWaiting >= 0, "engine_waiting, gateway_waiting and langfuse_waiting must not be negative")
	require(a.MinMatched >= 0 && a.MinMatched <= 1, "min_matched must be from 0 to 1")
	for i, address := range a.Alertmanagers {
		problems = append(problems, under(fmt.Sprintf("alertmanagers[%d]", i), checkURL(address)))
	}
	for i, address := range a.Collectors {
		_, err := scrape.ParseTarget(address)
		problems = append(problems, under(fmt.Sprintf("collectors[%d]", i), err))
	}
	if a.ExternalURL != "" {
		problems = append(problems, under("external_url", checkURL(a.ExternalURL)))
	}
	if a.StatsD != "" {
		_, port, err := net.SplitHostPort(a.StatsD)
		_, portErr := strconv.ParseUint(port, 10, 16)
		require(err == nil && portErr == nil, "statsd must be an address such as 127.0.0.1:8125")
	}
	return errors.Join(problems...)
}

// StatsDIsPublic reports whether other machines can reach the StatsD listener, which has no authentication.
func (a Alerts) StatsDIsPublic() bool { return !isLoopback(a.StatsD) }

// ExternalURL is where people open gputoll, without credentials or a final slash.
func (c *Config) ExternalURL() string {
	if c.Alerts.ExternalURL != "" {
		return strings.TrimRight(outbound.Shown(c.Alerts.ExternalURL), "/")
	}
	host, port, _ := net.SplitHostPort(c.Listen.HTTP) // checked when the file was read
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if c.TLS.HTTP != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
