package normalizeprocessor

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/redactprocessor"
	"github.com/gputoll/gputoll/processors/servicenameprocessor"
)

type attrs = spantest.Attrs

var keyDigest = strings.Repeat("ab", 32)

func normalized(t *testing.T, span spantest.Span) attrs {
	t.Helper()
	return spantest.Spans(spantest.Process(t, NewFactory(), nil, spantest.Traces(span)))[0].Attributes().AsRaw()
}

func liteLLM(a attrs) spantest.Span {
	return spantest.Span{Scope: "litellm", Trace: 1, ID: 2, Parent: 1}.With(a)
}

// v2Baggage is what OTel v2 copies to every span that is opened after authentication.
var v2Baggage = attrs{
	"litellm.team.id": "search", "litellm.team.alias": "Search", "litellm.api_key.hash": keyDigest,
	"gen_ai.request.model": "chat", "litellm.provider.model": "hosted_vllm/acme/chat",
	"litellm.metadata.user_api_key_alias": "prod", "litellm.metadata.user_api_key_user_id": "alice",
	"litellm.metadata.user_api_key_end_user_id": "u-1", "litellm.metadata.user_api_key_org_id": "acme",
}

func TestDialectsGiveTheSameAttributes(t *testing.T) {
	want := attrs{
		attr.SpanRole: "call", attr.ResponseID: "chatcmpl-a", attr.Model: "acme/chat", attr.PublicModel: "chat",
		attr.Provider: "hosted_vllm", attr.Operation: "chat", attr.Stream: false, attr.GatewayCost: 0.25,
		attr.InputTokens: int64(1000), attr.CachedTokens: int64(400), attr.OutputTokens: int64(500),
		attr.Team: "search", attr.TeamAlias: "Search", attr.Key: keyDigest, attr.KeyAlias: "prod", attr.KeyOwner: "alice",
		attr.EndUser: "u-1", attr.Session: "s-1", attr.Organization: "acme",
	}
	v2 := liteLLM(v2Baggage).With(attrs{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "hosted_vllm", "gen_ai.response.id": "chatcmpl-a",
		"gen_ai.response.model": "chat", "litellm.call_id": "c-1", "litellm.request.streaming": false, "litellm.cost.total": 0.25,
		"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 500, "gen_ai.usage.cache_read.input_tokens": 400,
		"gen_ai.conversation.id": "s-1",
	})
	for name, span := range map[string]spantest.Span{
		"otel": liteLLM(attrs{
			"gen_ai.response.id": "chatcmpl-a", "gen_ai.request.model": "acme/chat", "gen_ai.response.model": "chat",
			"gen_ai.system": "hosted_vllm", "llm.request.type": "acompletion", "llm.is_streaming": "False", "gen_ai.cost.total_cost": 0.25,
			"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 500,
			"metadata.usage_object":         "{'prompt_tokens': 1000, 'prompt_tokens_details': {'audio_tokens': None, 'cached_tokens': 400}}",
			"metadata.user_api_key_team_id": "search", "metadata.user_api_key_team_alias": "Search", "metadata.user_api_key_hash": keyDigest,
			"metadata.user_api_key_alias": "prod", "metadata.user_api_key_user_id": "alice", "metadata.user_api_key_end_user_id": "u-1",
			"metadata.requester_metadata":  "{'session_id': 's-1', 'user_api_key_team_id': 'another', 'user_api_key_org_id': 'another'}",
			"metadata.user_api_key_org_id": "acme",
		}),
		"langfuse_otel": liteLLM(attrs{
			"llm.response.id": "chatcmpl-a", "llm.model_name": "acme/chat", "llm.response.model": "chat", "llm.provider": "hosted_vllm",
			"llm.request.type": "acompletion", "llm.is_streaming": "False", "llm.cost.total": 0.25,
			"llm.token_count.prompt": 1000, "llm.token_count.completion": 500, "user.id": "u-1", "session.id": "s-1",
			"litellm.team_id": "search", "litellm.team_alias": "Search", "litellm.key_alias": "prod",
			"metadata": `{"user_api_key_hash": "` + keyDigest + `", "user_api_key_user_id": "alice", "user_api_key_org_id": "acme", "usage_object": {"prompt_tokens_details": {"cached_tokens": 400}}}`,
		}),
		"otel_v2": v2,
		"otel_v2 legacy": v2.With(attrs{
			"gen_ai.system": "hosted_vllm", "gen_ai.usage.prompt_tokens": 1000, "gen_ai.usage.completion_tokens": 500, "llm.is_streaming": false,
		}),
		"otel_v2 langfuse": v2.Without(attr.CachedTokens, "litellm.cost.total").With(attrs{
			"langfuse.observation.type": "generation", "langfuse.observation.model.name": "chat",
			"langfuse.observation.usage_details": `{"input": 600, "input_cached_tokens": 400, "output": 500, "total": 1500}`,
			"langfuse.observation.cost_details":  `{"total": 0.25}`,
		}),
	} {
		t.Run(name, func(t *testing.T) {
			span.Name, span.Scope = "my-generation", "my.tracer"
			got := normalized(t, span)
			assert.Subset(t, got, want)
			assert.Equal(t, strings.Fields(name)[0], got[attr.Dialect])
			assert.NotContains(t, got, "gen_ai.usage.prompt_tokens")
		})
	}
}

func TestRoles(t *testing.T) {
	baggage := liteLLM(v2Baggage)
	for name, test := range map[string]struct {
		span spantest.Span
		want attr.Role
	}{
		"v2 auth":             {liteLLM(nil), attr.RoleGateway},
		"v2 server":           {baggage.With(attrs{"http.route": "/v1/chat/completions", "litellm.call_id": "c-1"}), attr.RoleGateway},
		"v2 datastore":        {baggage.With(attrs{"db.system.name": "redis", "litellm.call_type": "set"}), attr.RoleGateway},
		"v2 guardrail":        {baggage.With(attrs{"litellm.guardrail.name": "pii", attr.Operation: "execute_guardrail"}), attr.RoleGateway},
		"v2 tool":             {baggage.With(attrs{attr.Operation: "execute_tool", "litellm.cost.total": 0.1}), attr.RoleGateway},
		"v2 failed call":      {baggage.With(attrs{attr.Operation: "chat", attr.ErrorType: "Timeout"}).Failed(), attr.RoleCall},
		"raw":                 {liteLLM(attrs{"llm.hosted_vllm.id": "chatcmpl-a"}), attr.RoleRaw},
		"service":             {liteLLM(attrs{"service": "redis", "call_type": "get"}), attr.RoleGateway},
		"engine, no latency":  {spantest.Span{}.With(attrs{attr.EngineRequestID: "a", "gen_ai.usage.prompt_tokens": 1}), attr.RoleEngine},
		"engine with a model": {spantest.Span{}.With(attrs{attr.QueueTime: 0.1, attr.Operation: "chat", "gen_ai.request.model": "m"}), attr.RoleEngine},
	} {
		assert.EqualValues(t, test.want, normalized(t, test.span)[attr.SpanRole], name)
	}
}

func TestClientMetadataOnANoteIsNoFact(t *testing.T) {
	got := normalized(t, liteLLM(attrs{
		"service": "batch_write_to_db", "call_type": "cost", "hidden_params": "{'received_model_id': 'chatcmpl-a'}",
		attr.SpanRole: "call", attr.Team: "another", attr.OutputTokens: 99, attr.QueueTime: 1.0,
	}))
	assert.Subset(t, got, attrs{attr.SpanRole: "note", attr.ResponseID: "chatcmpl-a"})
	assert.NotContains(t, got, attr.Team)
	assert.NotContains(t, got, attr.OutputTokens)
}

func TestOddValues(t *testing.T) {
	got := normalized(t, liteLLM(attrs{
		"gen_ai.response.id": "None", "gen_ai.usage.input_tokens": "12", "gen_ai.usage.output_tokens": 1e30,
		"metadata.user_api_key_hash": "plain-key", "metadata.requester_metadata": "{'tags': ['a', 'b', 'a'], 'cut': 'sho",
	}))
	assert.NotContains(t, got, attr.ResponseID)
	assert.Subset(t, got, attrs{attr.InputTokens: int64(12), attr.OutputTokens: int64(-1), attr.Tags: []any{"a", "b"}})
	assert.Len(t, got[attr.Key], len(keyDigest))
}

func TestOtherSpansPassUntouched(t *testing.T) {
	for name, a := range map[string]attrs{
		"OpenLLMetry": {
			"gen_ai.system": "openai", "llm.request.type": "chat", "gen_ai.request.model": "chat", "gen_ai.response.id": "chatcmpl-a",
			"gen_ai.usage.prompt_tokens": 10, "llm.usage.total_tokens": 20, "llm.is_streaming": false, "llm.headers": "None",
			"gen_ai.openai.api_base": "http://litellm:4000", "llm.chat.stop_sequences": []any{"x"},
		},
		"OpenInference": {
			"openinference.span.kind": "LLM", "llm.model_name": "chat", "llm.token_count.prompt": 10, "llm.provider": "openai",
			"llm.input_messages.0.message.role": "user", "llm.choices.0.completion.text": "hi", "metadata": `{"a": 1}`,
		},
		"GenAI conventions": {attr.Operation: "chat", "gen_ai.request.model": "chat", attr.InputTokens: 10},
		"Langfuse SDK":      {"langfuse.observation.type": "generation", "langfuse.observation.usage_details": `{"input": 1}`},
		"HTTP":              {"http.request.method": "GET", "service": "shop"},
		"a phone system":    {"service": "pbx", "call_type": "outbound"},
		"own names":         {"llm.call.id": "7", "llm.chat.messages": 3, "llm.session.id": "s"},
		"vLLM start-up":     {"code.function": "load_model"},
		"empty":             nil,
	} {
		span := spantest.Span{Scope: "app", Trace: 1, ID: 2, Parent: 1, Kind: ptrace.SpanKindInternal, Status: ptrace.StatusCodeOk}
		td := spantest.Traces(span.With(a))
		before := spantest.JSON(t, td)
		assert.Equal(t, before, spantest.JSON(t, spantest.Process(t, NewFactory(), nil, td)), name)
	}
}

func TestRecordings(t *testing.T) {
	roles := map[string][]attr.Role{
		"llm_request": {attr.RoleEngine}, "litellm_request": {attr.RoleCall}, "raw_gen_ai_request": {attr.RoleRaw},
		"batch_write_to_db": {attr.RoleNote}, "my-generation": {attr.RoleCall, attr.RoleRaw},
		"Received Proxy Server Request": {attr.RoleCall, attr.RoleGateway},
	}
	for _, name := range recordings.Names() {
		t.Run(name, func(t *testing.T) {
			td := spantest.Process(t, NewFactory(), nil, spantest.Joined(spantest.Load(t, name)))
			for _, span := range attr.Spans(td) {
				if role := attr.RoleOf(span); !slices.Contains(roles[span.Name()], role) {
					assert.True(t, roles[span.Name()] == nil && role == attr.RoleGateway, "%s is %q", span.Name(), role)
				}
			}
			assertSecondPassChangesNothing(t, td)
			assertRecognisedWithoutTheTracer(t, name, td)
			assertSecondPassChangesNothing(t, spantest.Process(t, redactprocessor.NewFactory(), nil, td))
		})
	}
}

// assertRecognisedWithoutTheTracer checks that no span with content or a secret depends on its scope or resource.
func assertRecognisedWithoutTheTracer(t *testing.T, name string, want ptrace.Traces) {
	t.Helper()
	td := spantest.Joined(spantest.Load(t, name))
	for _, rs := range td.ResourceSpans().All() {
		rs.Resource().Attributes().Clear()
		for _, ss := range rs.ScopeSpans().All() {
			ss.Scope().SetName("my.tracer")
		}
	}
	wanted := spantest.Spans(want)
	for i, span := range spantest.Spans(spantest.Process(t, NewFactory(), nil, td)) {
		if span.Attributes().Len() > 1 {
			assert.Equal(t, attr.RoleOf(wanted[i]), attr.RoleOf(span), span.Name())
		}
	}
}

func assertSecondPassChangesNothing(t *testing.T, td ptrace.Traces) {
	t.Helper()
	once := spantest.JSON(t, td)
	changed := once != spantest.JSON(t, spantest.Process(t, NewFactory(), nil, td))
	assert.False(t, changed, "a second pass changed the spans")
}

func TestANamelessEngineIsNamedAndItsInputCountsOnce(t *testing.T) {
	td := spantest.Traces(spantest.Span{Resource: attrs{attr.ServiceName: "unknown_service"}}.With(attrs{
		attr.EngineRequestID: "chatcmpl-a", attr.QueueTime: 0.5, "gen_ai.usage.prompt_tokens": 1000, attr.InputTokens: 1000,
	}))
	td = spantest.Process(t, NewFactory(), nil, td)
	td = spantest.Process(t, servicenameprocessor.NewFactory(), &servicenameprocessor.Config{Default: "h100"}, td)
	assert.Equal(t, attrs{
		attr.SpanRole: "engine", attr.Dialect: "vllm", attr.EngineRequestID: "chatcmpl-a", attr.QueueTime: 0.5, attr.InputTokens: int64(1000),
	}, spantest.Spans(td)[0].Attributes().AsRaw())
	assert.Equal(t, "h100", attr.Str(td.ResourceSpans().At(0).Resource().Attributes(), attr.ServiceName))
	assertSecondPassChangesNothing(t, td)
}
