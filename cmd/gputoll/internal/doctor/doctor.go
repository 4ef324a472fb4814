// Package doctor checks a set-up from the outside and names the settings to change. docs/connect.md#checking-the-set-up-with-doctor lists the checks.
package doctor

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// timeout bounds each request, except the probe's own.
const timeout = 10 * time.Second

// Doctor holds what the checks look at.
type Doctor struct {
	Config *config.Config
	// API reaches the running gputoll.
	API *api.Client
	// LiteLLMConfig is the path of the proxy's config.yaml, or "".
	LiteLLMConfig string
	// Getenv stands in for the proxy's environment, and holds the keys that the configuration lacks.
	Getenv func(string) string
	// Probe is nil when no request is to be sent.
	Probe *Probe

	tls *tls.Config
}

// Run makes all checks. They run at once, so that hosts that do not answer cost one timeout in all.
func (d *Doctor) Run(ctx context.Context) Report {
	var err error
	if d.tls, err = d.Config.TLS.ClientConfig(ctx); err != nil {
		return Invalid(err)
	}
	checks := []func(context.Context) []Finding{
		d.checkConfig, d.checkService, d.checkLangfuse, d.checkTargets, d.checkProxy, d.checkProxyMetrics, d.checkProxyFile,
	}
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, run := range checks {
		running.Go(func() { findings[i] = run(ctx) })
	}
	running.Wait()
	// The probe comes last, so that its request is not among those that the ledger is judged by.
	return Report{Findings: slices.Concat(append(findings, d.probe(ctx))...)}
}

const configCheck check = "config"

// Invalid is the report on a configuration that does not load.
func Invalid(err error) (report Report) {
	for line := range strings.Lines(err.Error()) {
		report.Findings = append(report.Findings, configCheck.found(Problem, "Correct gputoll's configuration, which --config names.", "%s", strings.TrimSpace(line)))
	}
	report.Findings = append(report.Findings, check("all").found(Unchecked, "Correct the configuration first.", "Nothing else was checked."))
	return report
}

func (d *Doctor) checkConfig(context.Context) (findings []Finding) {
	const c = configCheck
	for _, warning := range d.Config.Warnings(true) {
		findings = append(findings, c.found(Warning, "Change gputoll's configuration, unless this is meant: see docs/configuration.md.", "%s", warning))
	}
	if findings == nil {
		return []Finding{c.ok("The configuration is valid.")}
	}
	return findings
}

func (d *Doctor) checkService(ctx context.Context) []Finding {
	const c check = "gputoll"
	ctx, cancel := context.WithTimeout(ctx, 3*timeout)
	defer cancel()
	if _, err := d.API.Do(ctx, http.MethodGet, "/readyz", nil); err != nil {
		return []Finding{
			c.found(Problem, fixFor(err, "Start gputoll run and read its log, or correct listen.http or --url."),
				"gputoll is not ready at %s: %v.", outbound.Shown(d.API.URL), outbound.Cause(err)),
			ledgerCheck.found(Unchecked, "Start gputoll.", "The recent requests could not be read."),
		}
	}
	return slices.Concat([]Finding{c.ok("gputoll is ready at %s.", outbound.Shown(d.API.URL))}, d.checkLedger(ctx), d.checkSDKs(ctx))
}
