package doctor

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/scrape"
)

const targetsCheck check = "metrics"

func (d *Doctor) checkTargets(ctx context.Context) (findings []Finding) {
	client, targets := scrape.NewClient(scrape.Options{Timeout: timeout, TLS: d.tls}), d.Config.CoverageSettings().Targets
	for _, pool := range d.Config.Tariff.Pools {
		switch {
		case pool.PeriodAt(time.Now()) == nil: // retired, or not yet there
		case len(targets[pool.Name]) == 0:
			findings = append(findings, targetsCheck.found(Unchecked, "Add vLLM's /metrics addresses to the pool's metrics.",
				"Pool %q has no metrics, so nothing shows whether its ledger is complete.", pool.Name))
		default:
			findings = append(findings, judgeScrapes(pool.Name, client.Scrape(ctx, targets[pool.Name]))...)
		}
	}
	return findings
}

func judgeScrapes(pool string, results []scrape.Result) (findings []Finding) {
	const c = targetsCheck
	if len(results) == 0 {
		return []Finding{c.found(Unchecked, "Unless it is scaled to zero, correct the name in the pool's metrics.", "DNS lists no replica of pool %q.", pool)}
	}
	for _, result := range results {
		if result.Err != nil {
			findings = append(findings, c.found(Problem, fixFor(result.Err, "Correct the pool's metrics, or run doctor where gputoll runs."),
				"%s, of pool %q, cannot be scraped: %v.", result.Address, pool, result.Err))
		} else if _, counts := result.Metrics.Sum("vllm:prompt_tokens_total", "vllm:prompt_tokens", "vllm:request_prompt_tokens_sum"); !counts {
			findings = append(findings, c.found(Problem, "Point the pool's metrics at vLLM's /metrics, and start vLLM without --disable-log-stats.",
				"%s, of pool %q, answers without vLLM's token counters.", result.Address, pool))
		}
	}
	if findings == nil {
		return []Finding{c.ok("Every target of pool %q answers with token counters (%d scraped).", pool, len(results))}
	}
	return findings
}
