package doctor

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/advice"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/glob"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	ledgerCheck check = "ledger"

	fixEngineName     = "Start each engine with its own OTEL_SERVICE_NAME, or name it in service_names."
	fixEndpoints      = "Replace the pool's services by endpoints: the addresses at which LiteLLM calls its engines."
	fixGatewayTracing = "In LiteLLM, add otel to litellm_settings.callbacks, point OTEL_ENDPOINT or LANGFUSE_OTEL_HOST at gputoll's listen.otlp_http, " +
		"and check its token against auth.ingest."
	fixStreamUsage = "In LiteLLM, set general_settings.always_include_stream_usage: true."
	fixPool        = "Add each model to the models of a pool in pools. One that is not measured needs an output throughput or price."
)

var (
	// fallbackName is what llm_service_name calls an engine about which it knows nothing.
	fallbackName = engine.Default().Dialect

	fixEngineTracing = engine.TracingAdvice() + " The endpoint is gputoll's listen.otlp_grpc. " + engine.SamplerAdvice
)

// recentRequests looks further back only while it finds nothing, so that a fault stops showing soon after it is mended.
func (d *Doctor) recentRequests(ctx context.Context) ([]api.Request, error) {
	// The spans of the very last calls may be on their way.
	end := time.Now().Add(-d.Config.Correlate.Grace)
	for _, window := range []time.Duration{5 * time.Minute, time.Hour, 24 * time.Hour} {
		page, err := d.API.Requests(ctx, url.Values{
			"from": {end.Add(-window).Format(time.RFC3339)}, "to": {end.Format(time.RFC3339)},
			"status": {string(match.StatusOK)}, "limit": {"5000"},
		})
		if err != nil {
			return nil, err
		}
		if len(page.Requests) > 0 {
			return page.Requests, nil
		}
	}
	return nil, nil
}

func (d *Doctor) checkLedger(ctx context.Context) []Finding {
	requests, err := d.recentRequests(ctx)
	if err != nil {
		return []Finding{unreadable(ledgerCheck, err)}
	}
	if len(requests) == 0 {
		return []Finding{ledgerCheck.found(Unchecked, "Send some traffic, or use --probe.",
			"No call succeeded in the last day, so nothing shows whether engines trace, have names and report usage.")}
	}
	findings := []Finding{judgeGateway(requests), judgeEngines(requests), d.judgeNames(requests), judgeUsage(requests), judgePrices(requests)}
	return append(findings, judgeFlags(requests)...)
}

func unreadable(c check, err error) Finding {
	fix := "Read gputoll's log, and check listen.http or --url."
	if refusal, ok := errors.AsType[*api.Error](err); ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden) {
		fix = "Put one of the tokens of auth.read in GPUTOLL_TOKEN."
	}
	return c.found(Unchecked, fix, "The ledger cannot be read: %v.", outbound.Cause(err))
}

// modelsOf returns the model of each request that passes a test.
func modelsOf(requests []api.Request, test func(api.Request) bool) (models []string) {
	for _, r := range requests {
		if test(r) {
			models = append(models, cmp.Or(r.Model, r.PublicModel))
		}
	}
	return models
}

func served(r api.Request) bool { return r.Engine != "" || r.MatchRule != "" }

func judgeGateway(requests []api.Request) Finding {
	const c check = "ledger.gateway"
	switch alone := len(modelsOf(requests, func(r api.Request) bool { return r.MatchRule == match.Alone })); alone {
	case 0:
		return c.ok("LiteLLM reported all %d recent calls.", len(requests))
	case len(requests):
		return c.found(Problem, fixGatewayTracing, "LiteLLM reported none of the %d recent calls, so no team is charged for them.", alone)
	default:
		return c.found(Warning, "Set OTEL_TRACES_SAMPLER=always_on in LiteLLM, and look for clients that call an engine directly.",
			"Only an engine reported %d of %d recent calls, so no team is charged for them.", alone, len(requests))
	}
}

func judgeEngines(requests []api.Request) Finding {
	const c check = "ledger.engines"
	traced := modelsOf(requests, served)
	untraced := modelsOf(requests, func(r api.Request) bool { return !served(r) && r.Pricing != pricing.External })
	total := len(traced) + len(untraced)
	traced = slices.Compact(slices.Sorted(slices.Values(traced)))
	silent := slices.DeleteFunc(slices.Clone(untraced), func(model string) bool { return slices.Contains(traced, model) })
	switch {
	case total == 0:
		return c.found(Unchecked, "Call a self-hosted model, or use --probe.", "All recent calls went to external providers.")
	case len(silent) > 0:
		return c.found(Problem, fixEngineTracing, "No engine span came for any recent call to %s.", some(silent))
	case len(untraced) > 0:
		return c.found(Warning, fixEngineTracing+" Check every replica.", "%d of %d recent calls have no engine span: %s.", len(untraced), total, some(untraced))
	}
	return c.ok("All %d recent calls to self-hosted models have an engine span.", total)
}

func (d *Doctor) judgeNames(requests []api.Request) Finding {
	const c check = "ledger.names"
	if nameless := modelsOf(requests, func(r api.Request) bool { return r.Engine == fallbackName }); len(nameless) > 0 {
		return c.found(Warning, fixEngineName, "The engines of %s go by the fallback name %q, so a pool's services cannot tell them apart.", some(nameless), fallbackName)
	}
	var names []string
	for _, r := range requests {
		if r.Engine != "" {
			names = append(names, r.Engine)
		}
	}
	if names == nil {
		return c.found(Unchecked, fixEngineTracing, "No engine reported a recent call.")
	}
	for _, e := range engine.Serving() {
		name := e.Metrics.Setup.Service
		if pools := d.poolsOfService(name); len(pools) > 1 && slices.Contains(names, name) {
			return c.found(Warning, fixEndpoints, "Every %s calls itself %q, so services cannot tell the pools %s apart.", e.Name, name, some(pools))
		}
	}
	return c.ok("The engines have names: %s.", some(names))
}

func (d *Doctor) poolsOfService(name string) (pools []string) {
	for _, pool := range d.Config.Tariff.Pools {
		if pool.PeriodAt(time.Now()) != nil && glob.Any(pool.Services, name) {
			pools = append(pools, pool.Name)
		}
	}
	return pools
}

func judgeFlags(requests []api.Request) (findings []Finding) {
	const c check = "ledger.flags"
	for _, flag := range advice.Flags {
		if models := modelsOf(requests, func(r api.Request) bool { return r.Flag == flag.Fault }); len(models) > 0 {
			findings = append(findings, c.found(Warning, flag.Fix, "%d of %d recent calls %s: %s.", len(models), len(requests), flag.Meaning, some(models)))
		}
	}
	if findings == nil {
		return []Finding{c.ok("None of the %d recent calls lost attributes that matter, or has an unknown type.", len(requests))}
	}
	return findings
}

// lacksUsage leaves out calls that a measured pool prices without tokens, or may once it has a fit.
func lacksUsage(r api.Request) bool {
	return r.Usage == match.UsageMissing && r.GPUSeconds == nil && r.Cause == ""
}

func judgeUsage(requests []api.Request) Finding {
	const c check = "ledger.usage"
	if missing := modelsOf(requests, lacksUsage); len(missing) > 0 {
		return c.found(Problem, fixStreamUsage+" "+fixEngineTracing,
			"%d of %d recent calls succeeded without token counts, and so have no price: %s.", len(missing), len(requests), some(missing))
	}
	if timed := modelsOf(requests, func(r api.Request) bool { return r.Usage == match.UsageMissing }); len(timed) > 0 {
		return c.ok("%d of %d recent calls have no token counts, in measured pools, which can charge by time: %s.", len(timed), len(requests), some(timed))
	}
	return c.ok("All %d recent calls have token counts.", len(requests))
}

func judgePrices(requests []api.Request) Finding {
	const c check = "ledger.prices"
	unpriced := modelsOf(requests, func(r api.Request) bool { return r.Pricing == pricing.Unpriced && r.Cause == "" })
	if len(unpriced) > 0 {
		return c.found(Problem, fixPool, "%d of %d recent calls are unpriced: %s.", len(unpriced), len(requests), some(unpriced))
	}
	if measuring := modelsOf(requests, func(r api.Request) bool { return r.Cause != "" }); len(measuring) > 0 {
		return c.ok("A pool or an external provider covers all %d recent calls. Still measuring, and priced after about 250 requests: %s.", len(requests), some(measuring))
	}
	return c.ok("A pool or an external provider covers all %d recent calls.", len(requests))
}
