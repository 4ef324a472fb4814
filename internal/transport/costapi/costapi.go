// Package costapi holds what the cost service's routes and the commands share, and other modules need not see.
package costapi

// The routes that the commands name.
const (
	UsageRoute    = "/api/v1/usage"
	RequestsRoute = "/api/v1/requests"
	FitsRoute     = "/api/v1/rates/fits"
	RederiveRoute = "/api/v1/rederive"
	ForgetRoute   = "/api/v1/forget"
)

// IgnoredHeader names the parameters that had no effect on an answer: escaped as in a query, with commas between.
const IgnoredHeader = "Gputoll-Ignored-Parameters"

// ShortKey is how much of a key's hash the commands print. It must be enough for a filter.
const ShortKey = 12

// Kind is the type of a parameter's value.
type Kind int

// The kinds. Only a List may be repeated.
const (
	Text Kind = iota
	List
	Integer
	Boolean
)

// Parameter is one of a route's query, and a flag of its command.
type Parameter struct {
	Name, Description string
	Kind              Kind
	Required          bool
	// Choices are the values that it can have, unless any will do.
	Choices []string
}

// Percentiles are the nearest ranks of a usage row's latencies, in seconds. Nil means that no request reported one.
type Percentiles struct {
	DurationP50   *float64 `json:"duration_p50_seconds"`
	DurationP95   *float64 `json:"duration_p95_seconds"`
	DurationP99   *float64 `json:"duration_p99_seconds"`
	QueueP50      *float64 `json:"queue_p50_seconds"`
	QueueP95      *float64 `json:"queue_p95_seconds"`
	QueueP99      *float64 `json:"queue_p99_seconds"`
	FirstTokenP50 *float64 `json:"first_token_p50_seconds"`
	FirstTokenP95 *float64 `json:"first_token_p95_seconds"`
	FirstTokenP99 *float64 `json:"first_token_p99_seconds"`
}
