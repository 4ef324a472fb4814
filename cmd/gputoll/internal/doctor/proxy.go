package doctor

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/litellm"
	"github.com/gputoll/gputoll/internal/model/advice"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	pricesCheck check = "litellm.prices"

	fixProxy = "Correct litellm.url and litellm.key."
)

func (d *Doctor) proxyKey() string {
	return cmp.Or(string(d.Config.LiteLLM.Key), d.Getenv("LITELLM_MASTER_KEY"))
}

func (d *Doctor) proxyRoute(path string) string {
	return strings.TrimRight(d.Config.LiteLLM.URL, "/") + path
}

func bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

func (d *Doctor) deployments(ctx context.Context) ([]litellm.Deployment, error) {
	return (&litellm.Client{URL: d.Config.LiteLLM.URL, Key: d.proxyKey(), HTTP: newClient(timeout, d.tls)}).Deployments(ctx)
}

func (d *Doctor) checkProxy(ctx context.Context) []Finding {
	if d.Config.LiteLLM.URL == "" {
		return []Finding{check("litellm").found(Unchecked, "Set litellm.url and litellm.key.", "The proxy's models, prices and version were not read.")}
	}
	return append(d.checkPrices(ctx), d.checkVersion(ctx))
}

func (d *Doctor) checkPrices(ctx context.Context) (findings []Finding) {
	const c = pricesCheck
	deployments, err := d.deployments(ctx)
	if err != nil {
		return []Finding{c.found(Problem, fixFor(err, fixProxy), "The models of %s cannot be read: %v.", outbound.Shown(d.Config.LiteLLM.URL), err)}
	}
	if len(deployments) == 0 {
		return []Finding{c.found(Unchecked, "Set litellm.key to a key that may see every model.", "The proxy lists no models.")}
	}
	now := time.Now()
	// Without a usd_rate there is no list, and the configuration's warnings say so.
	wanted, _ := litellm.DeploymentPrices(d.Config.Tariff, deployments, now)
	hasAverages := sync.OnceValue(func() map[string]bool { return d.poolsWithRates(ctx) })
	var unpriced, free, drifted, measured []string
	for i, deployment := range deployments {
		charge := d.Config.Tariff.Price(litellm.SubjectOf(deployment), sighting.Tokens{}, now)
		isFree := !positive(deployment.Prices.Input) && !positive(deployment.Prices.Output)
		switch {
		case charge.Cause != "": // measured, so the file has no price to compare
			if measured = append(measured, deployment.Name); isFree && hasAverages()[charge.Pool] {
				free = append(free, deployment.Name)
			}
		case charge.State == pricing.Unpriced:
			unpriced = append(unpriced, deployment.Name)
		case charge.State == pricing.External:
		case isFree:
			free = append(free, deployment.Name)
		case wanted != nil && wanted.Models[i].NeedsAttention():
			drifted = append(drifted, deployment.Name)
		}
	}
	const fixPrices = "Set input_cost_per_token and output_cost_per_token in their litellm_params, from: gputoll litellm prices --proxy URL"
	if unpriced != nil {
		findings = append(findings, c.found(Problem, fixPool, "No pool prices %s.", some(unpriced)))
	}
	if free != nil {
		findings = append(findings, c.found(Warning, fixPrices, "LiteLLM has no price for %s, so its budgets never run out there. gputoll does price them.", some(free)))
	}
	if drifted != nil {
		findings = append(findings, c.found(Warning, fixPrices, "LiteLLM's prices for %s are not gputoll's.", some(drifted)))
	}
	if findings == nil && measured != nil {
		return []Finding{c.ok("A pool or a provider covers every deployment (%d checked). The measured prices of %s were not compared with LiteLLM's.", len(deployments), some(measured))}
	}
	if findings == nil {
		return []Finding{c.ok("Every deployment has a price (%d checked).", len(deployments))}
	}
	return findings
}

// poolsWithRates asks the running service. Other checks report one that does not answer.
func (d *Doctor) poolsWithRates(ctx context.Context) map[string]bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pools := make(map[string]bool)
	if rates, err := d.API.Rates(ctx, ""); err == nil {
		for _, pool := range rates.Rates {
			pools[pool.Pool] = pool.PerMillion.Input != ""
		}
	}
	return pools
}

func positive(price *decimal.Decimal) bool { return price != nil && price.IsPositive() }

// checkProxyMetrics scrapes as the service does, which has no other key than litellm.key.
func (d *Doctor) checkProxyMetrics(ctx context.Context) (findings []Finding) {
	const c check = "litellm.metrics"
	var targets []scrape.Target
	for i, address := range d.Config.LiteLLM.Metrics {
		target, err := scrape.ParseTarget(address)
		if err != nil {
			return []Finding{c.found(Problem, "Correct litellm.metrics.", "litellm.metrics[%d] %v.", i, err)}
		}
		targets = append(targets, target)
	}
	for _, result := range scrape.NewClient(scrape.Options{Token: string(d.Config.LiteLLM.Key), Timeout: timeout, TLS: d.tls}).Scrape(ctx, targets) {
		fix := fixFor(result.Err, "Add prometheus to LiteLLM's callbacks, or correct litellm.metrics.")
		if scrape.IsUnauthorized(result.Err) {
			fix = advice.MetricsKey
		}
		if result.Err == nil {
			findings = append(findings, c.ok("%s can be scraped.", result.Address))
		} else {
			findings = append(findings, c.found(Problem, fix, "%s cannot be scraped: %v.", result.Address, result.Err))
		}
	}
	return findings
}
