package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/glob"
)

const targetsCheck check = "metrics"

func (d *Doctor) checkTargets(ctx context.Context) (findings []Finding) {
	client, targets := scrape.NewClient(scrape.Options{Timeout: timeout, TLS: d.tls}), d.Config.CoverageSettings().Targets
	for _, pool := range d.Config.Tariff.Pools {
		switch {
		case pool.PeriodAt(time.Now()) == nil: // retired, or not yet there
		case len(targets[pool.Name]) == 0:
			findings = append(findings, targetsCheck.found(Unchecked, "Add the engines' /metrics addresses to the pool's metrics.",
				"Pool %q has no metrics, so nothing shows whether its ledger is complete.", pool.Name))
		default:
			findings = append(findings, judgeScrapes(pool, client.Scrape(ctx, targets[pool.Name]))...)
		}
	}
	return findings
}

func judgeScrapes(pool *pricing.Pool, results []scrape.Result) (findings []Finding) {
	const c = targetsCheck
	if len(results) == 0 {
		return []Finding{c.found(Unchecked, "Unless it is scaled to zero, correct the name in the pool's metrics.", "DNS lists no replica of pool %q.", pool.Name)}
	}
	var programs []string
	for _, result := range results {
		if result.Err != nil {
			findings = append(findings, c.found(Problem, fixFor(result.Err, "Correct the pool's metrics, or run doctor where gputoll runs."),
				"%s, of pool %q, cannot be scraped: %v.", result.Address, pool.Name, result.Err))
			continue
		}
		for _, replica := range coverage.StatesOf(result) {
			if replica.HasCounters {
				programs = append(programs, replica.Engine)
			} else {
				findings = append(findings, c.found(Problem, replica.Fix, "%s, of pool %q, cannot be counted: %s.", replica.Address, pool.Name, replica.Problem))
			}
		}
	}
	for _, e := range engine.Serving() {
		if name := e.Metrics.Setup.Service; name != "" && slices.Contains(programs, e.Name) && len(pool.Services) > 0 && !glob.Any(pool.Services, name) {
			findings = append(findings, c.found(Warning, fixEndpoints,
				"The services of pool %q never match, because %s calls itself %q whatever OTEL_SERVICE_NAME says.", pool.Name, e.Name, name))
		}
	}
	if findings == nil {
		return []Finding{c.ok("Every target of pool %q answers with the token counters of %s (%d scraped).", pool.Name, some(programs), len(results))}
	}
	return findings
}
