package normalizeprocessor

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// clue is something that an attribute's name gives away. Span names identify nothing: clients can set them.
type clue uint32

const (
	clueEngineLatency clue = 1 << iota
	clueEngineID
	clueGenAIUsage
	clueGenAIModel
	clueGenAIResponse
	clueGenAIOperation
	clueRequestType
	clueOpenInferenceModel
	clueOpenInferenceUsage
	clueV1Metadata
	clueHiddenParams
	clueMetadataJSON
	clueFlatMetadata
	clueLiteLLMKey
	clueCallID
	clueServiceName
	clueCallType
	clueRawField
	clueRawBody
	clueObservedKey
	clueObservedModel
)

func (c clue) any(of clue) bool { return c&of != 0 }
func (c clue) all(of clue) bool { return c&of == of }

func clueOf(key string, value pcommon.Value) clue {
	switch key {
	case attr.EngineRequestID:
		return clueEngineID
	case "gen_ai.request.model":
		return clueGenAIModel
	case attr.ResponseID:
		return clueGenAIResponse
	case attr.Operation:
		return clueGenAIOperation
	case "llm.request.type":
		return clueRequestType
	case "llm.model_name":
		return clueOpenInferenceModel
	case "hidden_params":
		return clueHiddenParams
	case attr.CallID:
		return clueCallID | clueLiteLLMKey
	case observed + "user_api_key_hash", observed + "litellm_call_id":
		return clueObservedKey
	case "langfuse.observation.model.name":
		return clueObservedModel
	case "user_api_key":
		return clueFlatMetadata
	case "service":
		return clueServiceName
	case "call_type":
		return clueCallType
	case "metadata":
		if strings.Contains(value.Str(), `"user_api_key`) {
			return clueMetadataJSON
		}
		return 0
	}
	switch {
	case strings.HasPrefix(key, "metadata.user_api_key"):
		return clueV1Metadata
	case strings.HasPrefix(key, "gen_ai.latency."):
		return clueEngineLatency
	case strings.HasPrefix(key, "gen_ai.usage."):
		return clueGenAIUsage
	case strings.HasPrefix(key, "litellm."):
		return clueLiteLLMKey
	case strings.HasPrefix(key, "llm.token_count."):
		return clueOpenInferenceUsage
	}
	switch provider, field := cutRawKey(key); {
	case field == "":
		return 0
	// Applications make up llm.* names too, so these are the forms that only LiteLLM writes.
	case field == "stringified_raw_response", engine.IsProvider(provider), provider == "None",
		(field == "messages" || field == "choices") && strings.HasPrefix(value.Str(), "[{'"):
		return clueRawField | clueRawBody
	default:
		return clueRawField
	}
}

// cutRawKey takes an llm.<provider>.<field> key apart. Both are "" for any other.
func cutRawKey(key string) (provider, field string) {
	rest, isLLM := strings.CutPrefix(key, "llm.")
	if !isLLM {
		return "", ""
	}
	switch provider, field, _ = strings.Cut(rest, "."); provider {
	case "request", "response", "token_count", "cost", "usage", "input_messages", "output_messages",
		"tools", "prompts", "prompt_template", "invocation_parameters":
		return "", ""
	}
	return provider, field
}

// fromLiteLLM reports whether LiteLLM's tracer made the spans. Its name can be
// configured; its resource then still has the model_id attribute.
func fromLiteLLM(resource pcommon.Resource, scope pcommon.InstrumentationScope) bool {
	if scope.Name() == "litellm" || strings.HasPrefix(scope.Name(), "litellm.") {
		return true
	}
	return !strings.Contains(scope.Name(), ".") && attr.Str(resource.Attributes(), "model_id") != "" &&
		attr.Str(resource.Attributes(), "telemetry.sdk.language") == "python"
}

// recognize returns the span's role and, for a call, its dialect.
func recognize(span ptrace.Span, liteLLMTracer bool) (attr.Role, sighting.Source) {
	var clues clue
	for key, value := range span.Attributes().All() {
		clues |= clueOf(key, value)
	}
	service := clues.all(clueServiceName | clueCallType)
	// LiteLLM names a service span after its service, and no client can rename those.
	gateway := liteLLMTracer || (service && span.Name() == attr.Str(span.Attributes(), "service")) ||
		clues.any(clueV1Metadata|clueHiddenParams|clueMetadataJSON|clueLiteLLMKey|clueRawBody) ||
		clues.all(clueOpenInferenceModel|clueRequestType) || clues.all(clueObservedKey|clueObservedModel)
	switch {
	case service && clues.any(clueHiddenParams|clueFlatMetadata):
		return attr.RoleNote, ""
	case clues.any(clueEngineLatency), !gateway && clues.all(clueEngineID|clueGenAIUsage):
		return attr.RoleEngine, ""
	case !gateway:
		return attr.RoleOther, ""
	case service, runsNoModel(span.Attributes()):
		return attr.RoleGateway, ""
	}
	// The SDK drops a span's oldest attributes. Of a call with many tools, only the operation may be left.
	if span.DroppedAttributesCount() > 0 && clues.any(clueGenAIOperation) && !clues.any(clueLiteLLMKey) {
		clues |= clueGenAIModel
	}
	if source := dialectOf(clues); source != "" {
		return attr.RoleCall, source
	}
	// The raw span is empty for text completions and cache hits, and still tells when the call ended.
	emptyChild := onlyNamesTheTeam(span.Attributes()) && span.Kind() == ptrace.SpanKindInternal &&
		!span.ParentSpanID().IsEmpty() && span.Status().Code() == ptrace.StatusCodeOk
	if clues.any(clueRawField) || emptyChild {
		return attr.RoleRaw, ""
	}
	return attr.RoleGateway, ""
}

func onlyNamesTheTeam(attrs pcommon.Map) bool {
	for key := range attrs.All() {
		if !strings.HasPrefix(key, "metadata.user_api_key_team_") {
			return false
		}
	}
	return true
}

// dialectOf returns "" for a gateway span that reports no call. OTel v2 copies
// the model to every span of a request, so a model alone does not make a call.
func dialectOf(clues clue) sighting.Source {
	genAICall := clues.any(clueGenAIUsage|clueGenAIResponse) || clues.all(clueGenAIModel|clueGenAIOperation)
	v1 := clues.any(clueV1Metadata | clueHiddenParams)
	switch {
	case clues.all(clueObservedKey|clueObservedModel) && !genAICall:
		return sighting.SourceLangfuse
	case clues.any(clueOpenInferenceModel|clueOpenInferenceUsage) && !genAICall && !clues.any(clueGenAIModel):
		return sighting.SourceLangfuseOTel
	case !v1 && clues.any(clueLiteLLMKey) && (genAICall || clues.all(clueCallID|clueGenAIOperation)):
		return sighting.SourceOTelV2
	case genAICall, clues.any(clueGenAIModel) && (v1 || clues.any(clueRequestType)):
		return sighting.SourceOTel
	default:
		return ""
	}
}

// runsNoModel reports whether the gateway ran a tool or a guardrail, or managed what is stored. It logs those like a model call.
func runsNoModel(attrs pcommon.Map) bool {
	return strings.HasPrefix(attr.Str(attrs, attr.Operation), "execute_") ||
		slices.ContainsFunc(gatewayPaths[callType], func(key string) bool { return calltype.Of(attr.Str(attrs, key)) == calltype.None })
}
