package redactprocessor

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/mask"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// class is how an attribute of a gateway or engine span is treated.
type class int

const (
	unlisted class = iota
	// fact is a label. It stays, with its secrets masked.
	fact
	// configured is a label that the configuration can refer to.
	configured
	// number is a number or a flag. LiteLLM copies a request's parameters unchecked, so it can be any text.
	number
	// errorCode is one word that names a failure.
	errorCode
	// message is error text, which can quote keys and prompts.
	message
	// content is the call's own prompt or completion.
	content
)

var allowlist = classify(map[class][]string{
	fact: append(sighting.CallerKeys(),
		attr.SpanRole, attr.Dialect, attr.Work, attr.ResponseID, attr.EngineRequestID, attr.CallID, attr.LiteLLMTraceID,
		attr.Provider, attr.Operation, "gen_ai.response.finish_reasons", "error.llm_provider",
		"service", "call_type", "guardrail_name", "guardrail_mode", "litellm.guardrail.name", "litellm.guardrail.status",
		"http.route", "http.request.method", "db.system.name",
		"gen_ai.tool.name", "langfuse.environment", "langfuse.version", "langfuse.release",
		"langfuse.observation.prompt.name", "langfuse.observation.prompt.version",
	),
	configured: {
		attr.Team, attr.Organization, attr.Model, attr.PublicModel, attr.Endpoint, "gen_ai.request.model", "gen_ai.response.model", "server.address",
	},
	number: {
		attr.Messages, attr.FromCache, attr.Stream, attr.ChoiceCount,
		attr.InputTokens, attr.CachedTokens, attr.OutputTokens, attr.ReasoningTokens, attr.GatewayCost, attr.GatewayCacheHit,
		attr.QueueTime, attr.FirstTokenTime, attr.PrefillTime, attr.DecodeTime, attr.FirstChunkTime,
		"gen_ai.latency.e2e", "gen_ai.latency.time_in_model_inference", "gen_ai.latency.time_in_scheduler",
		"gen_ai.latency.time_in_model_forward", "gen_ai.latency.time_in_model_execute",
		"gen_ai.request.max_tokens", "gen_ai.request.temperature", "gen_ai.request.top_p", "gen_ai.request.top_k",
		"gen_ai.request.frequency_penalty", "gen_ai.request.presence_penalty", "gen_ai.request.seed",
		"server.port", "http.response.status_code",
	},
	errorCode: {attr.ErrorType, "error.code", "exception.type", "litellm.provider.error.code"},
	message:   {attr.ErrorMessage, "exception.message"},
	content: {
		"gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions", "gen_ai.tool.definitions",
		"gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "langfuse.observation.input", "langfuse.observation.output",
	},
})

func classify(lists map[class][]string) map[string]class {
	classes := make(map[string]class)
	for c, keys := range lists {
		for _, key := range keys {
			classes[key] = max(classes[key], c) // the caller's keys are facts unless a later class has them
		}
	}
	return classes
}

// listedShapes has the shapes of the allowlist's keys. Most of LiteLLM's other keys have none of them, and need no hashing.
var listedShapes = func() (shapes [1 << 12]bool) {
	for key := range allowlist {
		shapes[shapeOf(key)] = true
	}
	return shapes
}()

func shapeOf(key string) int {
	if key == "" {
		return 0
	}
	return (len(key)<<6 ^ int(key[0])<<3 ^ int(key[len(key)-1])) % (1 << 12)
}

func classOf(key string, role attr.Role) class {
	if listedShapes[shapeOf(key)] {
		if c := allowlist[key]; c != unlisted {
			return c
		}
	}
	// After a retry only the raw child holds the completion.
	if role == attr.RoleRaw && strings.HasPrefix(key, "llm.") && strings.HasSuffix(key, ".choices") {
		return content
	}
	// LiteLLM before 1.81 numbered the messages.
	if role == attr.RoleCall && hasAnyPrefix(key, []string{"gen_ai.prompt.", "gen_ai.completion."}) {
		return content
	}
	// A client's trace_metadata is free text.
	if strings.HasPrefix(key, attr.TraceMetadata+".") && !isSecretKey(key) {
		return content
	}
	return unlisted
}

// contentKeys and contentPrefixes are where other instrumentation puts content: all that Langfuse reads as input or output.
var (
	contentKeys = []string{
		"input", "output", "input.value", "output.value", "prompt", "completion", "events", "all_messages_events",
		"final_result", "pydantic_ai.all_messages", "tool_arguments", "tool_response", "tool.parameters",
		"langfuse.trace.input", "langfuse.trace.output", "llm.invocation_parameters",
		"gen_ai.retrieval.query.text", "gen_ai.retrieval.documents", "mlflow.spanInputs", "mlflow.spanOutputs",
		"traceloop.entity.input", "traceloop.entity.output", "genkit:input", "genkit:output",
		"ai.response.text", "ai.response.object", "ai.response.toolCalls", "ai.response.reasoning", "ai.toolCall.args", "ai.toolCall.result",
		"ai.value", "ai.values", "ai.embedding", "ai.embeddings", "ai.documents",
	}
	contentPrefixes = []string{
		"gen_ai.prompt", "gen_ai.completion", "gen_ai.input.", "gen_ai.output.messages", "llm.input_messages", "llm.output_messages",
		"llm.prompts", "llm.choices", "llm.prompt_template.", "llm.tools", "llm.request.functions", "llm.function_call",
		"retrieval.documents", "reranker.", "embedding.", "ai.prompt", "ai.result.", "lk.",
		"langfuse.experiment.item.expected_output", "langfuse.experiment.item.metadata",
		"langfuse.observation.input.", "langfuse.observation.output.", "langfuse.trace.input.", "langfuse.trace.output.",
		"gcp.vertex.agent.llm_", "gcp.vertex.agent.tool_", "gcp.vertex.agent.data",
	}
	// notContent are names that only look like content.
	notContent = []string{"gen_ai.prompt.name", "embedding.model_name", "reranker.model_name", "reranker.top_k"}
)

func isKnownContent(key string) bool {
	return allowlist[key] == content || slices.Contains(contentKeys, key) ||
		(hasAnyPrefix(key, contentPrefixes) && !slices.Contains(notContent, key))
}

var errorTextEndings = []string{
	".error", ".exception", "error.message", "error_message", "error.msg", "exception.message", "status_message", "status_description",
	"stacktrace", "stack_trace", "error.stack", "traceback",
}

// isErrorText reports whether an attribute outside the allowlist holds an error's text.
func isErrorText(key string, value pcommon.Value) bool {
	named := key == "error" || key == "exception" ||
		slices.ContainsFunc(errorTextEndings, func(ending string) bool { return strings.HasSuffix(key, ending) })
	return named && !isNumber(value)
}

// isNumber is true of flags too, and of both written as text.
func isNumber(value pcommon.Value) bool {
	_, ok := attr.Number(value)
	return ok || value.Type() == pcommon.ValueTypeBool || value.Type() == pcommon.ValueTypeDouble ||
		strings.EqualFold(value.Str(), "true") || strings.EqualFold(value.Str(), "false")
}

// isContentEvent covers gen_ai.user.message, gen_ai.choice, gen_ai.content.prompt and their kin.
func isContentEvent(name string) bool { return strings.HasPrefix(name, "gen_ai.") }

var secretEndings = []string{
	"api_key", "apikey", "secret", "secret_key", "access_key", "private_key", "password", "passwd", "credentials",
	"authorization", "cookie", "access_token", "refresh_token", "auth_token", "headers", "connection_string",
	// Command lines hold vLLM's --api-key.
	"command_args", "command_line",
}

// isSecretKey reports whether an attribute's name holds a key, or announces a secret or an HTTP header.
func isSecretKey(key string) bool {
	if mask.Name(key) != key {
		return true
	}
	key = strings.ReplaceAll(strings.ToLower(key), "-", "_")
	return strings.Contains(key, ".header.") || strings.Contains(key, "headers.") || strings.HasSuffix(key, ".token") ||
		slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
