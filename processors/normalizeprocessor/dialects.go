package normalizeprocessor

import "github.com/gputoll/gputoll/internal/model/attr"

// field is one fact about a call.
type field int

const (
	responseID field = iota
	callID
	liteLLMTraceID
	servedModel
	publicModel
	requestModel
	responseModel
	provider
	endpoint
	port
	ending
	callType
	stream
	inputTokens
	cachedTokens
	outputTokens
	reasoningTokens
	gatewayCost
	cacheKey
	cacheHit
	tags
	keyTags
	completionStart
	traceMetadata
	// The entries of callerPaths are numbered from here.
	firstCallerField
	fieldCount = firstCallerField + field(len(callerPaths))
)

// gatewayPaths lists where LiteLLM's dialects put each fact, best place first.
// A path is an attribute name, then keys inside it, separated by "/". The
// langfuse_otel attribute "metadata", and the langfuse callback's observed ones, are read as if they were otel's "metadata.*".
// A new LiteLLM version should need nothing but entries here and a recording.
var gatewayPaths = [fieldCount][]string{
	responseID:     {attr.ResponseID, "llm.response.id", observed + "response_id"},
	callID:         {attr.CallID, "hidden_params/litellm_call_id", observed + "litellm_call_id"},
	liteLLMTraceID: {attr.LiteLLMTraceID, "langfuse.trace.id", "metadata.requester_metadata/trace_id", header("x-litellm-trace-id")},

	servedModel:   {"litellm.provider.model", "langfuse.observation.model.name"},
	publicModel:   {"litellm.model_group"},
	requestModel:  {"gen_ai.request.model", "llm.model_name"},
	responseModel: {"gen_ai.response.model", "llm.response.model"},
	provider:      {attr.Provider, "gen_ai.system", "llm.provider"},
	endpoint:      {"hidden_params/api_base", observed + "api_base", "server.address"},
	port:          {"server.port"},
	callType:      {"llm.request.type", "litellm.call_type", attr.Operation},
	stream:        {attr.Stream, "litellm.request.streaming", "llm.is_streaming"},

	inputTokens:  {attr.InputTokens, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "metadata.usage_object/prompt_tokens"},
	outputTokens: {attr.OutputTokens, "gen_ai.usage.completion_tokens", "llm.token_count.completion", "metadata.usage_object/completion_tokens"},
	cachedTokens: {
		attr.CachedTokens, "llm.token_count.prompt_details.cache_read",
		"metadata.usage_object/prompt_tokens_details/cached_tokens", "metadata.usage_object/cache_read_input_tokens",
		"langfuse.observation.usage_details/input_cached_tokens",
	},
	reasoningTokens: {
		attr.ReasoningTokens, "llm.token_count.completion_details.reasoning",
		"metadata.usage_object/completion_tokens_details/reasoning_tokens",
		"langfuse.observation.usage_details/output_reasoning_tokens",
	},
	gatewayCost: {
		"gen_ai.cost.total_cost", "litellm.cost.total", "llm.cost.total", "llm.response.cost",
		"hidden_params/response_cost", "langfuse.observation.cost_details/total",
	},
	cacheKey: {"hidden_params/cache_key"},
	cacheHit: {"litellm.cache_hit", observed + "cache_hit"},

	tags:            {attr.Tags, "metadata.requester_metadata/tags", header("x-litellm-tags")},
	keyTags:         {"metadata.user_api_key_auth_metadata/tags"},
	completionStart: {"langfuse.observation.completion_start_time"},
	traceMetadata:   {attr.TraceMetadata, "metadata.requester_metadata/trace_metadata", header("langfuse_trace_metadata")},
}

// callerPaths continues gatewayPaths with the caller's text dimensions, each under its canonical attribute.
var callerPaths = [...]struct {
	key   string
	paths []string
}{
	// Who pays is read only from what the gateway authenticated, never from the client's metadata.
	{attr.Organization, []string{"metadata.user_api_key_org_id", "litellm.metadata.user_api_key_org_id"}},
	{attr.Team, []string{"metadata.user_api_key_team_id", "litellm.team.id", "litellm.team_id"}},
	{attr.TeamAlias, []string{"metadata.user_api_key_team_alias", "litellm.team.alias", "litellm.team_alias"}},
	{attr.Key, []string{"metadata.user_api_key_hash", "litellm.api_key.hash"}},
	{attr.KeyAlias, []string{"metadata.user_api_key_alias", "litellm.metadata.user_api_key_alias", "litellm.key_alias"}},
	{attr.KeyOwner, []string{"metadata.user_api_key_user_id", "litellm.metadata.user_api_key_user_id"}},

	{attr.EndUser, []string{
		attr.EndUser, header("langfuse_trace_user_id"), "metadata.requester_metadata/trace_user_id",
		"metadata.user_api_key_end_user_id", "litellm.end_user.id", "litellm.metadata.user_api_key_end_user_id", "llm.user",
	}},
	{attr.Session, []string{
		attr.Session, "gen_ai.conversation.id", header("langfuse_session_id"), "metadata.requester_metadata/session_id",
		header("x-litellm-session-id"),
	}},
	{attr.TraceName, []string{attr.TraceName, header("langfuse_trace_name"), "metadata.requester_metadata/trace_name"}},
}

// observed begins the names under which the langfuse callback writes LiteLLM's metadata.
const observed = "langfuse.observation.metadata."

func header(name string) string { return "metadata.requester_metadata/headers/" + name }

// rawPaths are read from the raw child, with llm.<provider>. taken off each name.
var rawPaths = [fieldCount][]string{
	responseID:      {"id"},
	ending:          {"stringified_raw_response"},
	servedModel:     {"model"},
	inputTokens:     {"usage/prompt_tokens", "usage/input_tokens"},
	outputTokens:    {"usage/completion_tokens", "usage/output_tokens"},
	cachedTokens:    {"usage/prompt_tokens_details/cached_tokens", "usage/input_tokens_details/cached_tokens"},
	reasoningTokens: {"usage/completion_tokens_details/reasoning_tokens", "usage/output_tokens_details/reasoning_tokens"},
}

// cachedEmbedding begins LiteLLM's own object, which stands in the raw child where a provider's answer would.
const cachedEmbedding = "EmbeddingResponse("

// notePaths are read from batch_write_to_db. Its previous_models holds other requests' ids and must stay unread.
var notePaths = [fieldCount][]string{
	responseID: {"hidden_params/received_model_id"},
	callID:     {"hidden_params/litellm_call_id"},
	tags:       {"tags"},
	ending:     {"client_disconnected"},
	// After a fallback, these are those of the deployment that answered.
	provider:    {"hidden_params/custom_llm_provider"},
	endpoint:    {"hidden_params/api_base"},
	gatewayCost: {"hidden_params/response_cost"},
}

// enginePaths cover every engine.
var enginePaths = [fieldCount][]string{
	responseID:   {attr.EngineRequestID},
	ending:       {"gen_ai.response.finish_reasons"},
	servedModel:  {"gen_ai.request.model", "gen_ai.response.model"},
	inputTokens:  {attr.InputTokens, "gen_ai.usage.prompt_tokens"},
	outputTokens: {attr.OutputTokens, "gen_ai.usage.completion_tokens"},
	cachedTokens: {attr.CachedTokens, "gen_ai.usage.cached_tokens"},
}

// oldTokenNames are removed once their values stand under the current names, so that nothing adds both.
var oldTokenNames = []string{"gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens", "gen_ai.usage.cached_tokens"}

// renames are request parameters whose names differ from the GenAI conventions.
var renames = [][2]string{
	{"gen_ai.request.n", attr.ChoiceCount},
	{"llm.request.max_tokens", "gen_ai.request.max_tokens"},
	{"llm.request.temperature", "gen_ai.request.temperature"},
	{"llm.request.top_p", "gen_ai.request.top_p"},
}

// operations maps LiteLLM's call types to the GenAI conventions. Other types keep their name.
var operations = map[string]string{
	"completion": "chat", "acompletion": "chat", "responses": "chat", "aresponses": "chat", "anthropic_messages": "chat",
	"atext_completion": "text_completion", "embedding": "embeddings", "aembedding": "embeddings",
}
