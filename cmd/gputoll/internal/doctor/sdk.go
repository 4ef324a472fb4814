package doctor

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const sdkCheck check = "sdk"

// checkSDKs looks for applications that ask the OTLP listener for more of Langfuse's API than OTLP.
func (d *Doctor) checkSDKs(ctx context.Context) (findings []Finding) {
	text, err := d.API.Do(ctx, http.MethodGet, "/metrics", nil)
	var own scrape.Metrics
	if err == nil {
		own, err = scrape.Parse(bytes.NewReader(text))
	}
	if err != nil {
		return []Finding{sdkCheck.found(Unchecked, "Put one of the tokens of auth.read in GPUTOLL_TOKEN, or read gputoll's log.",
			"gputoll's metrics cannot be read: %v.", outbound.Cause(err))}
	}
	pages := []scrape.Metrics{own}
	for _, address := range d.Config.Alerts.Collectors {
		target, _ := scrape.ParseTarget(address) // the configuration is valid
		for _, result := range scrape.NewClient(scrape.Options{Timeout: timeout, TLS: d.tls}).Scrape(ctx, []scrape.Target{target}) {
			if pages = append(pages, result.Metrics); result.Err != nil {
				findings = append(findings, sdkCheck.found(Unchecked, fixFor(result.Err, "Start the collector, or correct alerts.collectors."),
					"%s cannot be scraped: %v.", result.Address, result.Err))
			}
		}
	}
	return append(findings, judgeUnserved(pages))
}

func judgeUnserved(pages []scrape.Metrics) Finding {
	const metric = "otelcol_llm_ingest_unserved_requests"
	counts, seen := make(map[string]float64), false
	for _, page := range pages {
		for name := range page {
			seen = seen || strings.HasPrefix(name, "otelcol_")
		}
		for _, sample := range page.Samples(metric, metric+"_total") {
			counts[sample.Label("kind")] += sample.Value
		}
	}
	delete(counts, "projects") // clients ask for it to make links, and lose nothing without it
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s %.0f", strings.Replace(kind, "ingestion", "scores or old SDKs' traces", 1), counts[kind]))
	}
	switch {
	case len(kinds) > 0:
		return sdkCheck.found(Warning, "Set the Langfuse SDK's base URL to Langfuse itself, and send only its spans to gputoll: see docs/rollout.md.",
			"Since it started, the OTLP listener has answered 404 to requests meant for Langfuse: %s.", strings.Join(kinds, ", "))
	case !seen:
		return sdkCheck.found(Unchecked, "Add the collectors' /metrics addresses to alerts.collectors.",
			"No collector's metrics were found, so nothing shows whether applications ask it for prompts, scores or media.")
	}
	return sdkCheck.ok("No application has asked the OTLP listener for prompts, scores or media.")
}
