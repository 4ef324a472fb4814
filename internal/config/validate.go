package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/settings"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

func (c *Config) validate() error {
	problems := []error{
		under("listen", c.Listen.validate()),
		under("tls", c.TLS.validate()),
		under("auth", c.Auth.validate()),
		under("langfuse", c.Langfuse.validate()),
		under("sampling", confmap.Validate(c.SamplingPolicy())),
		under("correlate", c.Correlate.validate()),
		under("service_names", confmap.Validate(c.ServiceNames)),
		oneOf("log_level", c.LogLevel, "debug", "info", "warn", "error"),
		oneOf("idle", string(c.Idle), string(statement.IdlePlatform), string(statement.IdleSpread)),
		oneOf("external", string(cmp.Or(c.External, statement.ExternalList)), string(statement.ExternalList), string(statement.ExternalCharge)),
		c.validateBills(),
		c.validateScraping(),
		c.Statements.Journal.Check(c.Pricing.Pools),
		c.validateOTLP(),
		under("alerts", c.Alerts.validate()),
		under("litellm", c.LiteLLM.validate()),
		under("storage", c.Storage.validate()),
		c.CheckAPIAccess(),
	}
	require := func(holds bool, message string) {
		if !holds {
			problems = append(problems, errors.New(message))
		}
	}
	require(c.RequestRetention == 0 || c.RequestRetention >= 48*time.Hour, "request_retention must be at least 2d, or 0s to keep requests for ever")
	require(c.Statements.Issuer != "", "statements.issuer must not be empty")
	require(c.DataDir != "", "data_dir must not be empty")
	require(min(c.Queues.UsageBytes, c.Queues.LangfuseBytes, c.Queues.OTLPBytes) >= 4<<20, "queues: each budget must be at least 4MiB")
	for _, id := range slices.Sorted(maps.Keys(c.Teams)) {
		require(c.Teams[id].Budget == nil || c.Teams[id].Budget.IsPositive(), "teams."+id+".budget must be above 0")
		if project := c.LangfuseFor(id); c.Teams[id].Langfuse != nil {
			problems = append(problems, under("teams."+id+".langfuse", project.validate()))
			require(c.Langfuse.Host != "", "teams."+id+".langfuse needs langfuse to be set too, for everyone else's traces")
			require(c.Teams[id].Langfuse.CAFile == "", "teams."+id+".langfuse: put all certificate authorities in langfuse.ca_file")
		}
	}
	return errors.Join(problems...)
}

func (c *Config) validateBills() error {
	var pools []string
	for _, pool := range c.Tariff.Pools {
		pools = append(pools, pool.Name)
	}
	return c.Bills.Check(pools)
}

func under(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", key, err)
}

func oneOf(key, value string, allowed ...string) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q and must be one of %v", key, value, allowed)
}

func (l Listen) validate() error {
	if l.OTLPGRPC == "" && l.OTLPHTTP == "" {
		return errors.New("otlp_grpc and otlp_http cannot both be off")
	}
	var taken []string
	for i, address := range []string{l.HTTP, l.OTLPHTTP, l.OTLPGRPC} {
		if address == "" && i > 0 {
			continue
		}
		_, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
			return fmt.Errorf("%q is not an address such as 127.0.0.1:4380", address)
		}
		if slices.Contains(taken, address) && port != "0" {
			return fmt.Errorf("%s is given twice", address)
		}
		taken = append(taken, address)
	}
	return nil
}

func (c Correlate) validate() error {
	return settings.Correlation{
		Grace: c.Grace, MaxCallDuration: c.MaxCallDuration, MaxBytes: int64(c.MaxBytes), MaxMemoryBytes: int64(c.MaxMemoryBytes),
	}.Validate()
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return address == "" || host == "localhost" || (err == nil && ip.IsLoopback())
}

const optOut = "or set auth.disabled: true if the network is trusted"

// CheckAPIAccess refuses a cost service that others could reach without tokens.
func (c *Config) CheckAPIAccess() error {
	forPeople := c.Auth.OIDC != nil || (len(c.Auth.Read) > 0 && len(c.Auth.Close) > 0)
	if isLoopback(c.Listen.HTTP) || c.Auth.Disabled || (len(c.Auth.Ingest) > 0 && forPeople) {
		return nil
	}
	return fmt.Errorf("listen.http (%q) is not on loopback: set the tokens auth.ingest, auth.read and auth.close, %s", c.Listen.HTTP, optOut)
}

// CheckIngestAccess refuses OTLP listeners that others could reach without a token.
func (c *Config) CheckIngestAccess() error {
	for _, address := range []string{c.Listen.OTLPGRPC, c.Listen.OTLPHTTP} {
		if !isLoopback(address) && !c.Auth.Disabled && len(c.Auth.Ingest) == 0 {
			return fmt.Errorf("the OTLP listener %s is not on loopback: set the token auth.ingest, %s", address, optOut)
		}
	}
	return nil
}

func (l Langfuse) validate() error {
	switch {
	case l == Langfuse{}:
		return nil
	case l.Host == "":
		return errors.New("host is required: there is no default, so that traces never leave by accident")
	case l.PublicKey == "" || l.SecretKey == "":
		return errors.New("public_key and secret_key are required")
	case checkFileNames(l.CAFile) != nil:
		return under("ca_file", checkFileNames(l.CAFile))
	case strings.Contains(l.ProjectID, "/") || strings.TrimSpace(l.ProjectID) != l.ProjectID:
		return errors.New("project_id must be the id alone: the part after /project/ in the address of the project's pages")
	case l.PublicURL != "":
		return errors.Join(under("host", checkURL(l.Host)), under("public_url", checkURL(l.PublicURL)))
	}
	return under("host", checkURL(l.Host))
}

func checkURL(address string) error {
	_, err := outbound.ParseURL(address)
	return err
}

// Warnings lists what is allowed and may still not be what the operator wants.
func (c *Config) Warnings(withCollector bool) []string {
	warnings := slices.Clone(c.CostCentreWarnings)
	if len(c.Tariff.Pools) == 0 {
		warnings = append(warnings, "No pools are configured: tokens are recorded as unpriced, and are priced once you add one.")
	}
	for _, pool := range c.Tariff.Pools {
		if period := pool.Nearest(time.Now()); period.Measured == nil && period.Rates.Output == nil {
			warnings = append(warnings, "Pool "+pool.Name+" has no output_tokens_per_second or output price: fine for embeddings, but any output tokens are unpriced.")
		}
	}
	if _, known := c.Tariff.USDRateAt(time.Now()); !known {
		warnings = append(warnings, "usd_rate is not set: Langfuse knows only USD, so it gets tokens and no cost.")
	}
	if _, known := c.Tariff.USDRateAt(time.Now()); !known && c.External == statement.ExternalCharge {
		warnings = append(warnings, "external is charge and usd_rate is not set: any spend at providers is listed as unpriced, and holds up the close.")
	}
	if withCollector && c.Langfuse.Host == "" && len(c.OTLP) == 0 {
		warnings = append(warnings, "langfuse.host is not set: requests are metered, and traces go nowhere.")
	}
	return warnings
}
