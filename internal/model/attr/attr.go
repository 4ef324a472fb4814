// Package attr names the canonical span attributes. llm_normalize writes them
// and every later stage reads only these. docs/attributes.md describes each.
package attr

// Role says what part a span plays in a model call. It is the value of SpanRole.
type Role string

const (
	// RoleOther is any span that neither LiteLLM nor an engine wrote. It carries no SpanRole.
	RoleOther Role = ""
	// RoleCall is the gateway span that reports one model call.
	RoleCall Role = "call"
	// RoleRaw is the call's child that holds the provider's own request and response.
	RoleRaw Role = "raw"
	// RoleNote is the call's child in which the gateway books the spend.
	RoleNote Role = "note"
	// RoleGateway is any other gateway span: auth, routing, databases.
	RoleGateway Role = "gateway"
	// RoleEngine is an engine's span for one request.
	RoleEngine Role = "engine"
)

// FromGateway reports whether LiteLLM wrote the span.
func (r Role) FromGateway() bool { return r != RoleOther && r != RoleEngine }

// Written by llm_normalize. The gen_ai names are our own constants because none is stable upstream.
const (
	SpanRole = "gputoll.role"
	Dialect  = "gputoll.dialect"
	// Work is set on a call that does not plainly run a model.
	Work = "gputoll.work"
	// Messages is set on a call through the Messages API, and FromCache on a raw child that holds an embedding from the cache.
	Messages  = "gputoll.messages_api"
	FromCache = "gputoll.raw.cached"

	ResponseID      = "gen_ai.response.id"
	EngineRequestID = "gen_ai.request.id"
	CallID          = "litellm.call_id"
	LiteLLMTraceID  = "litellm.trace_id"

	Model       = "gputoll.model.served"
	PublicModel = "gputoll.model.public"
	Provider    = "gen_ai.provider.name"
	Endpoint    = "gputoll.endpoint"
	Operation   = "gen_ai.operation.name"
	Stream      = "gen_ai.request.stream"
	ChoiceCount = "gen_ai.request.choice.count"

	InputTokens     = "gen_ai.usage.input_tokens"
	CachedTokens    = "gen_ai.usage.cache_read.input_tokens"
	OutputTokens    = "gen_ai.usage.output_tokens"
	ReasoningTokens = "gen_ai.usage.reasoning.output_tokens"
	GatewayCost     = "gputoll.gateway.cost_usd"
	GatewayCacheHit = "gputoll.gateway.cache_hit"

	Organization = "gputoll.organization.id"
	Team         = "gputoll.team.id"
	TeamAlias    = "gputoll.team.alias"
	Key          = "gputoll.key.hash"
	KeyAlias     = "gputoll.key.alias"
	KeyOwner     = "gputoll.key.owner"
	EndUser      = "user.id"
	Session      = "session.id"
	Tags         = "langfuse.trace.tags"
	TraceName    = "langfuse.trace.name"

	QueueTime      = "gen_ai.latency.time_in_queue"
	FirstTokenTime = "gen_ai.latency.time_to_first_token"
	PrefillTime    = "gen_ai.latency.time_in_model_prefill"
	DecodeTime     = "gen_ai.latency.time_in_model_decode"
	FirstChunkTime = "gen_ai.response.time_to_first_chunk"

	ErrorType    = "error.type"
	ErrorMessage = "error.message"

	ServiceName = "service.name"
)

// Resource attributes that tell an engine's replicas apart.
const (
	ServiceInstance = "service.instance.id"
	HostName        = "host.name"
)

// Written by llm_correlate.
const (
	// CallStatus marks the usage span: the one span of a release that carries the Call* facts.
	CallStatus       = "gputoll.call.status"
	CallDuration     = "gputoll.call.duration"
	CallRetried      = "gputoll.call.retried"
	CallEngine       = "gputoll.call.engine"
	CallQueue        = "gputoll.call.queue"
	CallFirstToken   = "gputoll.call.time_to_first_token"
	CallFirstTokenAt = "gputoll.call.first_token_unix_nano"
	CallPrefill      = "gputoll.call.prefill"
	CallDecode       = "gputoll.call.decode"
	CallPerToken     = "gputoll.call.time_per_output_token"
	CallOutcome      = "gputoll.call.outcome"
	// CallWork is the four numbers of gputime.Work, and with prefill and decode apart the prefill's four after them.
	CallWork = "gputoll.call.work"

	// With prefill and decode apart, these are the first engine and its share of the usage.
	CallPrefillEngine = "gputoll.call.prefill_engine"
	CallPrefillInput  = "gputoll.call.prefill_engine.input_tokens"
	CallPrefillCached = "gputoll.call.prefill_engine.cached_input_tokens"
	CallPrefillOutput = "gputoll.call.prefill_engine.output_tokens"

	// UsageOwner is true on the one span of a request that carries its usage,
	// and false on spans that would otherwise count it again.
	UsageOwner  = "gputoll.usage.owner"
	UsageSource = "gputoll.usage.source"

	MatchRule        = "gputoll.match.rule"
	OriginalTraceID  = "gputoll.match.original_trace_id"
	OriginalParentID = "gputoll.match.original_parent_id"

	// TraceContinued marks spans of a trace that had spans released earlier.
	TraceContinued = "gputoll.trace.continued"
)

// Written by llm_tail_sampling and llm_cost.
const (
	SamplingReason = "gputoll.sampling.reason"
	TracePartial   = "gputoll.trace.partial"
	// TraceFollows takes the place of TraceContinued when the earlier spans were kept.
	TraceFollows = "gputoll.trace.follows"

	// ReportedPrefix replaces "gen_ai.usage." on spans that do not own their request's usage.
	ReportedPrefix = "gputoll.reported."

	CostState      = "gputoll.cost.state"
	CostPool       = "gputoll.cost.pool"
	CostAmount     = "gputoll.cost.amount"
	CostGPUSeconds = "gputoll.cost.gpu_seconds"
	CostCurrency   = "gputoll.cost.currency"
	CostUSDRate    = "gputoll.cost.usd_rate"
	CostInputUSD   = "gputoll.cost.usd.input"
	CostCachedUSD  = "gputoll.cost.usd.cached_input"
	CostOutputUSD  = "gputoll.cost.usd.output"
	CostTotalUSD   = "gputoll.cost.usd.total"
)

// CallPrefix begins the names of the attributes that describe a whole call.
const CallPrefix = "gputoll.call."
