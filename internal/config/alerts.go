package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Alerts holds the settings of alerting. docs/alerts.md describes them.
type Alerts struct {
	// Alertmanagers all get every alert.
	Alertmanagers []string `yaml:"alertmanagers"`
	// Slack and Webhooks are told once when an alert begins, and once when it ends.
	Slack    Webhooks `yaml:"slack"`
	Webhooks Webhooks `yaml:"webhooks"`
	// Labels are added to every alert that lacks them.
	Labels map[string]string `yaml:"labels"`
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
	// MaxSlow is the share of requests that may be past a limit of sampling.slow, other than duration. One turns it off.
	MaxSlow float64 `yaml:"max_slow"`
	// MaxCoverage is the most that the ledger may have of the engines' tokens. Zero turns it off.
	MaxCoverage decimal.Decimal `yaml:"max_coverage"`
	// SpendFactor is how many times its usual rate a team or key may spend. Zero turns it off.
	SpendFactor decimal.Decimal `yaml:"spend_factor"`
	// MinSpend is the least excess in an hour that is worth an alert. Nil scales it to what all teams spend.
	MinSpend *decimal.Decimal `yaml:"min_spend"`

	// Collectors are the /metrics addresses of collectors in other processes.
	Collectors []string `yaml:"collectors"`
	// StatsD is the UDP address on which Langfuse's queue depth arrives. Empty turns it off.
	StatsD string `yaml:"statsd"`
}

// Webhook is an address that is a secret as a whole.
type Webhook struct {
	URL configopaque.String `yaml:"url"`
}

// Webhooks is a list of them.
type Webhooks []Webhook

// URLs returns the secrets. One that was pasted into a Secret often ends in a newline.
func (w Webhooks) URLs() (urls []string) {
	for _, hook := range w {
		urls = append(urls, strings.TrimSpace(string(hook.URL)))
	}
	return urls
}

func (w Webhooks) validate(key string) (problems []error) {
	for i, address := range w.URLs() {
		// No part of it is ever shown, so it may have an @ anywhere.
		if u, err := url.Parse(address); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsFunc(address, unicode.IsSpace) {
			problems = append(problems, under(fmt.Sprintf("%s[%d].url", key, i), errors.New("must begin with http:// or https://, name a host and have no spaces")))
		}
	}
	return problems
}

var (
	labelName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)
	// reservedLabels are on every alert, in Alertmanager or in the metric gputoll_alert.
	reservedLabels = []string{"alertname", "severity", "service", "name", "state", "runbook"}
)

func checkLabel(name, value string) error {
	switch {
	case !labelName.MatchString(name):
		return errors.New("must be a letter followed by letters, digits and _")
	case slices.Contains(reservedLabels, name):
		return errors.New("is a label that gputoll sets: choose another name")
	case value == "" || !utf8.ValidString(value):
		return errors.New("must have a value, in UTF-8")
	}
	return nil
}

func defaultAlerts() Alerts {
	return Alerts{
		Interval: 15 * time.Second, For: 5 * time.Minute, Window: 10 * time.Minute,
		EngineWaiting: 5, GatewayWaiting: 500, LangfuseWaiting: 1000, MinMatched: 0.9,
		MaxSlow: 0.1, MaxCoverage: decimal.New(11, -1), SpendFactor: decimal.NewFromInt(3),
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
	require(a.MaxSlow >= 0 && a.MaxSlow <= 1, "max_slow must be a share from 0 to 1")
	one := decimal.NewFromInt(1)
	require(a.MaxCoverage.IsZero() || a.MaxCoverage.GreaterThan(one), "max_coverage must be above 1, or 0 to turn it off")
	require(a.SpendFactor.IsZero() || a.SpendFactor.GreaterThan(one), "spend_factor must be above 1, or 0 to turn it off")
	require(a.MinSpend == nil || !a.MinSpend.IsNegative(), "min_spend must not be negative")
	for i, address := range a.Alertmanagers {
		problems = append(problems, under(fmt.Sprintf("alertmanagers[%d]", i), checkURL(address)))
	}
	problems = slices.Concat(problems, a.Slack.validate("slack"), a.Webhooks.validate("webhooks"))
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		problems = append(problems, under("labels."+name, checkLabel(name, a.Labels[name])))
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
