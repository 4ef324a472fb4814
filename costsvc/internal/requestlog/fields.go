package requestlog

import "slices"

// Grain says which tables have a field.
type Grain int

// The grains, from coarse to fine. A table of one grain also has the fields of the coarser ones.
const (
	// ByTeam is all that a bill needs.
	ByTeam Grain = iota
	// ByKey adds the API key and its owner. Totals are kept at this grain and at ByTeam, for ever.
	ByKey
	// ByOutcome adds the replica and how the call ended. It and ByRequest end at request_retention.
	ByOutcome
	ByRequest
)

// Field is one column of a request.
type Field struct {
	// Column is the stored name.
	Column string
	// Name is the one in the API and in the views. A field without one is in neither.
	Name  string
	Grain Grain
	// Dimension makes the field a filter and a group.
	Dimension bool
	// Summed marks what totals add up.
	Summed bool

	// alias is a column that a filter also tries, and fallback one that stands in where this one is empty.
	alias, fallback string
	// prefix is the length from which the beginning of a value will do as a filter.
	prefix int

	// One of these is set, and gives the type.
	text   func(*Row) *string
	number func(*Row) *int64
	flag   func(*Row) *bool
	list   func(*Row) *[]string
	id     func(*Row) []byte
}

// ShortKey is how much of a key's hash people are shown.
const ShortKey = 12

// Fields drives the inserts, totals, filters, groups and views of both stores. A new entry needs a migration for its column.
var Fields = []*Field{
	{Column: "team", Name: "team", Dimension: true, alias: "team_alias", text: func(r *Row) *string { return &r.Caller.Team }},
	{Column: "team_alias", Name: "team_alias", text: func(r *Row) *string { return &r.Caller.TeamAlias }},
	{Column: "organization", Name: "organization", Dimension: true, text: func(r *Row) *string { return &r.Caller.Organization }},
	{Column: "model", Name: "model", Dimension: true, text: func(r *Row) *string { return &r.Model }},
	{Column: "public_model", Name: "public_model", text: func(r *Row) *string { return &r.PublicModel }},
	{Column: "provider", Name: "provider", text: func(r *Row) *string { return &r.Provider }},
	{Column: "service", Name: "engine", Dimension: true, text: func(r *Row) *string { return &r.Service }},
	{Column: "endpoint", Name: "endpoint", text: func(r *Row) *string { return &r.Endpoint }},
	{Column: "served", flag: func(r *Row) *bool { return &r.Served }},
	{Column: "gateway", flag: func(r *Row) *bool { return &r.Gateway }},
	{Column: "gateway_priced", flag: func(r *Row) *bool { return &r.GatewayPriced }},

	{Column: "key", Name: "key", Grain: ByKey, Dimension: true, alias: "key_alias", prefix: ShortKey, text: func(r *Row) *string { return &r.Caller.Key }},
	{Column: "key_alias", Name: "key_alias", Grain: ByKey, text: func(r *Row) *string { return &r.Caller.KeyAlias }},
	{Column: "key_owner", Name: "user", Grain: ByKey, Dimension: true, text: func(r *Row) *string { return &r.Caller.KeyOwner }},

	{Column: "ended_ns", Grain: ByRequest, number: func(r *Row) *int64 { return &r.End }},
	{Column: "ordinal", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Ordinal }},
	{Column: "started_ns", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Start }},
	{Column: "trace", Name: "trace_id", Grain: ByRequest, id: func(r *Row) []byte { return r.Trace[:] }},
	{Column: "span", Grain: ByRequest, id: func(r *Row) []byte { return r.Span[:] }},
	{Column: "response_id", Name: "response_id", Grain: ByRequest, text: func(r *Row) *string { return &r.ResponseID }},
	{Column: "call_id", Name: "call_id", Grain: ByRequest, text: func(r *Row) *string { return &r.CallID }},
	{Column: "litellm_trace_id", Name: "litellm_trace_id", Grain: ByRequest, text: func(r *Row) *string { return &r.LiteLLMTraceID }},
	{Column: "other_ids", Grain: ByRequest, list: func(r *Row) *[]string { return &r.OtherIDs }},
	{Column: "end_user", Name: "end_user", Grain: ByRequest, Dimension: true, text: func(r *Row) *string { return &r.Caller.EndUser }},
	{Column: "session", Name: "session", Grain: ByRequest, Dimension: true, text: func(r *Row) *string { return &r.Caller.Session }},
	{Column: "trace_name", Name: "trace_name", Grain: ByRequest, text: func(r *Row) *string { return &r.Caller.TraceName }},
	{Column: "tags", Name: "tags", Grain: ByRequest, list: func(r *Row) *[]string { return &r.Caller.Tags }},
	{Column: "instance", Name: "replica", Grain: ByOutcome, Dimension: true, fallback: "service", text: func(r *Row) *string { return &r.Replica }},
	{Column: "status", Name: "status", Grain: ByOutcome, Dimension: true, text: func(r *Row) *string { return (*string)(&r.Status) }},
	{Column: "waste", Name: "outcome", Grain: ByOutcome, Dimension: true, fallback: "status", text: func(r *Row) *string { return (*string)(&r.Waste) }},
	{Column: "error_type", Name: "error_type", Grain: ByRequest, text: func(r *Row) *string { return &r.ErrorType }},
	{Column: "retried", Name: "retried", Grain: ByRequest, flag: func(r *Row) *bool { return &r.Retried }},
	{Column: "rule", Name: "match_rule", Grain: ByRequest, text: func(r *Row) *string { return (*string)(&r.Rule) }},
	{Column: "usage", Name: "usage", Grain: ByRequest, text: func(r *Row) *string { return (*string)(&r.Usage) }},
	{Column: "fault", Name: "flag", Grain: ByRequest, text: func(r *Row) *string { return (*string)(&r.Fault) }},
	{Column: "queue_ns", Grain: ByRequest, number: func(r *Row) *int64 { return (*int64)(&r.Timings.Queue) }},
	{Column: "first_token_ns", Grain: ByRequest, number: func(r *Row) *int64 { return (*int64)(&r.Timings.FirstToken) }},
	{Column: "prefill_ns", Grain: ByRequest, number: func(r *Row) *int64 { return (*int64)(&r.Timings.Prefill) }},
	{Column: "decode_ns", Grain: ByRequest, number: func(r *Row) *int64 { return (*int64)(&r.Timings.Decode) }},
	{Column: "per_token_ns", Grain: ByRequest, number: func(r *Row) *int64 { return (*int64)(&r.PerToken) }},
	{Column: "first_token_at_ns", Grain: ByRequest, number: func(r *Row) *int64 { return &r.FirstTokenAt }},

	{Column: "is_prefill", Grain: ByRequest, flag: func(r *Row) *bool { return &r.IsPrefill }},
	{Column: "other_service", Name: "prefill_engine", Grain: ByRequest, text: func(r *Row) *string { return &r.Other.Service }},
	{Column: "other_instance", Grain: ByRequest, text: func(r *Row) *string { return &r.Other.Replica }},
	{Column: "other_input_tokens", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Tokens.Input }},
	{Column: "other_cached_tokens", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Tokens.Cached }},
	{Column: "other_output_tokens", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Tokens.Output }},
	{Column: "other_work_pairs", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Work.Pairs }},
	{Column: "other_work_context", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Work.Context }},
	{Column: "other_engine_us", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Work.EngineMicros }},
	{Column: "other_call_us", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Other.Work.CallMicros }},
	{Column: "sequences", Grain: ByRequest, number: func(r *Row) *int64 { return &r.Sequences }},

	{Column: "requests", Name: "requests", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Requests }},
	{Column: "failed", Name: "failed_attempts", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Failed }},
	{Column: "cache_hits", Name: "cache_hits", Summed: true, number: func(r *Row) *int64 { return &r.Counts.CacheHits }},
	{Column: "missing_usage", Name: "missing_usage", Summed: true, number: func(r *Row) *int64 { return &r.Counts.MissingUsage }},
	{Column: "missing_successes", Summed: true, number: func(r *Row) *int64 { return &r.Counts.MissingSuccesses }},
	{Column: "flagged", Name: "flagged", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Flagged }},
	{Column: "input_tokens", Name: "input_tokens", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Tokens.Input }},
	{Column: "cached_tokens", Name: "cached_input_tokens", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Tokens.Cached }},
	{Column: "output_tokens", Name: "output_tokens", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Tokens.Output }},
	{Column: "reasoning_tokens", Name: "reasoning_tokens", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Tokens.Reasoning }},
	{Column: "gateway_nano_usd", Summed: true, number: func(r *Row) *int64 { return (*int64)(&r.Counts.GatewayCost) }},
	{Column: "gateway_zero", Summed: true, number: func(r *Row) *int64 { return &r.Counts.GatewayZero }},
	{Column: "work_pairs", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Work.Pairs }},
	{Column: "work_context", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Work.Context }},
	{Column: "engine_us", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Work.EngineMicros }},
	{Column: "call_us", Summed: true, number: func(r *Row) *int64 { return &r.Counts.Work.CallMicros }},
}

// Where returns the fields that pass a test, in the table's order.
func Where(test func(*Field) bool) []*Field {
	return slices.DeleteFunc(slices.Clone(Fields), func(f *Field) bool { return !test(f) })
}

// KeysAt returns the fields that tell the totals of a grain apart.
func KeysAt(grain Grain) []*Field { return keysAt[grain] }

var (
	// Sums are the fields that totals add up.
	Sums = Where(func(f *Field) bool { return f.Summed })
	// TotalFields are all that a total has.
	TotalFields = Where(func(f *Field) bool { return f.Grain <= ByKey })

	keysAt = [...][]*Field{
		ByTeam: Where(func(f *Field) bool { return !f.Summed && f.Grain <= ByTeam }),
		ByKey:  Where(func(f *Field) bool { return !f.Summed && f.Grain <= ByKey }),
	}
	// SubjectFields decide a request's price, and payerFields who pays it.
	SubjectFields = columns("model", "public_model", "provider", "service", "endpoint", "served", "gateway_priced")
	payerFields   = columns("team", "team_alias", "gateway")
)

func columns(names ...string) []*Field {
	return Where(func(f *Field) bool { return slices.Contains(names, f.Column) })
}

// Named returns the field with a public name, or nil.
func Named(name string) *Field {
	if i := slices.IndexFunc(Fields, func(f *Field) bool { return f.Name == name && name != "" }); i >= 0 {
		return Fields[i]
	}
	return nil
}

// IsAnonymous reports whether an anonymous table has the field.
func (f *Field) IsAnonymous() bool { return f.Grain == ByOutcome || slices.Contains(SubjectFields, f) }

// Text returns the place of a text field in a row.
func (f *Field) Text(r *Row) *string { return f.text(r) }

// Pointer returns the field's place in a row: a *string, *int64, *bool, *[]string or, for an id, its []byte.
func (f *Field) Pointer(r *Row) any {
	switch {
	case f.text != nil:
		return f.text(r)
	case f.number != nil:
		return f.number(r)
	case f.flag != nil:
		return f.flag(r)
	case f.list != nil:
		return f.list(r)
	default:
		return f.id(r)
	}
}

// Pointers returns the places of the fields in a row.
func Pointers(fields []*Field, r *Row) []any {
	pointers := make([]any, len(fields))
	for i, field := range fields {
		pointers[i] = field.Pointer(r)
	}
	return pointers
}
