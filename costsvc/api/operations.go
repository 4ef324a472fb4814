package api

import (
	"reflect"
	"slices"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/internal/openapi"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Parameters returns those that a route understands, such as "GET /api/v1/usage".
func Parameters(route string) []costapi.Parameter { return slices.Clone(operationOf(route).Parameters) }

func operationOf(route string) openapi.Operation {
	if i := slices.IndexFunc(operations, func(o openapi.Operation) bool { return o.Route == route }); i >= 0 {
		return operations[i]
	}
	return openapi.Operation{}
}

var byParameter = costapi.Parameter{Name: "by", Description: "the name to record"}

// operations describe every route. A test holds them to what is served.
var operations = append([]openapi.Operation{
	{Route: "GET /healthz", ID: "getHealth", Scoped: openapi.Shared, Summary: "Whether the process answers", Files: []string{"text/plain"}},
	{Route: "GET /readyz", ID: "getReadiness", Scoped: openapi.Shared, Summary: "Whether it can take traffic", Files: []string{"text/plain"}},
	{Route: "GET /metrics", ID: "getMetrics", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "Metrics for Prometheus", Files: []string{"text/plain"}},
	{Route: "GET /{$}", ID: "getPage", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "The built-in page", Files: []string{"text/html"}},
	{Route: "GET /assets/{name}", ID: "getAsset", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "A file of the page", Files: []string{"text/css", "text/javascript", "image/svg+xml"}},
	{Route: "GET " + alert.RunbookRoute + "{name}", ID: "getRunbook", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "An alert's runbook", Files: []string{"text/plain", "text/html"}},
	{Route: "GET " + openAPIRoute, ID: "getOpenAPI", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "This description", Answer: reflect.TypeFor[map[string]any]()},
	{
		Route: "GET " + costapi.CallerRoute, ID: "getCaller", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "Who you are, and what you may do and see",
		Answer: reflect.TypeFor[costapi.Caller](),
	},
	{
		Route: "GET " + costapi.UsageRoute, ID: "getUsage", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "Requests, tokens and cost, in groups",
		Parameters: usageParameters, Answer: reflect.TypeFor[Usage](), Files: []string{"text/csv"},
	},
	{
		Route: "GET " + costapi.RequestsRoute, ID: "getRequests", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "Single requests: a list, or those with an id",
		Parameters: append([]costapi.Parameter{idParameter}, listParameters...), Answer: reflect.TypeFor[Requests](), Files: []string{"text/csv"},
	},
	{
		Route: "GET " + costapi.WhyRoute, ID: "getWhy", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "What changed latency, failures and cost since the period before",
		Parameters: whyParameters, Answer: reflect.TypeFor[costapi.Why](), Files: []string{"text/csv"},
	},
	{
		Route: "GET " + ratesRoute, ID: "getRates", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "Each pool's rates", Answer: reflect.TypeFor[Rates](),
		Parameters: []costapi.Parameter{{Name: "at", Description: "a date or RFC 3339 time (default: now)"}},
	},
	{
		Route: "GET " + costapi.FitsRoute, ID: "getFits", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "The tariff with the fits of one time", Answer: reflect.TypeFor[pricing.Tariff](),
		Parameters: []costapi.Parameter{{Name: "at", Description: "a date or RFC 3339 time (default: now)"}},
	},
	{
		Route: "GET " + suggestionsRoute, ID: "getSuggestions", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "The rates that would have recovered the cost",
		Parameters: []costapi.Parameter{{Name: "days", Kind: costapi.Integer, Description: "how far to look back (default: 7)"}}, Answer: reflect.TypeFor[Suggestions](),
	},
	{Route: "GET " + statementsRoute, ID: "listStatements", Token: string(scopeRead), Scoped: openapi.Shared, Summary: "The months, newest first", Answer: reflect.TypeFor[Months]()},
	{
		Route: "GET " + statementsRoute + "/{month}", ID: "getStatement", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "A month's statement",
		Parameters: []costapi.Parameter{
			{Name: "team", Description: "only this team's part, by its id or alias"},
			{Name: "revision", Kind: costapi.Integer, Description: "the month as that closing left it, from 1 (default: as it is now)"},
			{Name: "format", Description: formatParameter.Description, Choices: texts(export.Formats...)},
		},
		Answer: reflect.TypeFor[statement.Statement](), Files: []string{"text/csv", export.XLSX.ContentType()},
	},
	{
		Route: "POST " + statementsRoute + "/{month}/bills", ID: "recordInvoice", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Record a pool's invoice",
		Parameters: []costapi.Parameter{
			{Name: "pool", Required: true, Description: "the pool's name"}, {Name: "amount", Required: true, Description: "an amount such as 7312.40"}, byParameter,
		},
		Answer: reflect.TypeFor[statement.Invoice](),
	},
	{
		Route: "GET " + costapi.ShowbackRoute, ID: "getShowback", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "A month's total by end user or tag",
		Parameters: showbackParameters, Answer: reflect.TypeFor[Showback](), Files: []string{"text/csv"},
	},
	{
		Route: "POST " + statementsRoute + "/{month}/close", ID: "closeMonth", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Freeze a month, or answer 409 with its blockers",
		Parameters: []costapi.Parameter{{Name: "force", Description: "the reason for closing despite blockers"}, byParameter}, Answer: reflect.TypeFor[statement.Statement](),
	},
	{
		Route: "POST " + costapi.RederiveRoute, ID: "rederive", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Apply today's rules to the stored sightings",
		Parameters: rederiveParameters, Answer: reflect.TypeFor[costapi.Rederivation](),
	},
	{
		Route: "POST " + costapi.ForgetRoute, ID: "forget", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Remove end users, or owners of keys, from the ledger",
		Body: reflect.TypeFor[costapi.Forget](), Answer: reflect.TypeFor[costapi.Forgotten](),
	},
	{
		Route: "GET " + coverageRoute, ID: "getCoverage", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "The ledger's tokens beside the engines' own counts",
		Parameters: []costapi.Parameter{fromParameter, toParameter}, Answer: reflect.TypeFor[Coverage](),
	},
	{
		Route: "GET " + costapi.PlanRoute, ID: "getPlan", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "Each pool's load and the GPUs that it needs, and each team's losses",
		Parameters: planParameters, Answer: reflect.TypeFor[costapi.Plan](),
	},
	{Route: "GET " + alertsRoute, ID: "getAlerts", Token: string(scopeRead), Scoped: openapi.Filtered, Summary: "Firing and pending alerts", Answer: reflect.TypeFor[Alerts]()},
	{
		Route: "POST " + costapi.AlertTestRoute, ID: "testAlerts", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Send a test alert to every receiver",
		Answer: reflect.TypeFor[costapi.AlertTest](),
	},
	{Route: "POST " + sighting.Route, ID: "postSightings", Token: string(scopeIngest), Scoped: openapi.Refused, Summary: "Store a collector's batch of sightings", Upload: sighting.ContentType},
	{Route: "GET " + pricing.TariffRoute, ID: "getTariff", Token: string(scopeIngest), Scoped: openapi.Refused, Summary: "Every rate at every time, for collectors", Answer: reflect.TypeFor[pricing.Tariff]()},
	{
		Route: "POST " + observedRoute, ID: "markObserved", Token: string(scopeIngest), Scoped: openapi.Refused, Summary: "Mark imported time as observed",
		Parameters: []costapi.Parameter{required(fromParameter), required(toParameter)}, Answer: reflect.TypeFor[struct{}](),
	},
}, slices.Concat(bookOperations, exploreOperations)...)
