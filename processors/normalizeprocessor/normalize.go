package normalizeprocessor

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/processors/normalizeprocessor/internal/pyrepr"
)

func normalizeTraces(_ context.Context, td ptrace.Traces) (ptrace.Traces, error) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			liteLLMTracer, writer := fromLiteLLM(rs.Resource(), ss.Scope()), engine.OfScope(ss.Scope().Name())
			for _, span := range ss.Spans().All() {
				if attr.RoleOf(span) == attr.RoleOther || holdsClientKeys(span.Attributes()) {
					normalize(span, liteLLMTracer, writer)
				}
			}
		}
	}
	return td, nil
}

// holdsClientKeys reports whether the span is a note as LiteLLM wrote it. The request's
// metadata stands on it under the client's own names, so not even its role can be believed.
func holdsClientKeys(attrs pcommon.Map) bool {
	has := func(key string) bool {
		_, ok := attrs.Get(key)
		return ok
	}
	return has("service") && has("call_type") && (has("hidden_params") || has("user_api_key"))
}

// isReserved reports whether later stages or Langfuse would take the attribute for a fact.
func isReserved(key string) bool {
	namespace, _, dotted := strings.Cut(key, ".")
	return dotted && slices.Contains([]string{"gputoll", "gen_ai", "litellm", "langfuse", "user", "session"}, namespace)
}

func sameName(key string) string { return key }

func rawName(key string) string {
	if strings.HasPrefix(key, "metadata.user_api_key_") {
		return key
	}
	_, field := cutRawKey(key)
	return field
}

// normalize takes the engine that the span's scope names, if any.
func normalize(span ptrace.Span, liteLLMTracer bool, writer *engine.Engine) {
	role, source := recognize(span, liteLLMTracer)
	attrs := span.Attributes()
	var f facts
	switch role {
	case attr.RoleOther:
		if writer != nil { // a stage of an engine's work, or a router's span
			attrs.PutStr(attr.Dialect, writer.Dialect)
		}
		return
	case attr.RoleEngine:
		source = sighting.Source(cmp.Or(writer, engine.Default()).Dialect)
		if f.read(attrs, engineTree, sameName); strings.Contains(f.text[ending], engine.Aborted) {
			attrs.PutStr(attr.ErrorType, engine.Aborted)
		}
		f.put(attrs, attr.EngineRequestID, responseID)
		f.put(attrs, attr.Model, servedModel)
		f.putTokens(attrs)
		renameParameters(attrs)
	case attr.RoleCall:
		f.read(attrs, gatewayTree, sameName)
		f.putCall(span, source)
		f.putCaller(attrs)
		renameParameters(attrs)
	case attr.RoleRaw:
		if f.read(attrs, rawTree, rawName); strings.HasPrefix(f.text[ending], cachedEmbedding) {
			attrs.PutBool(attr.FromCache, true)
		}
		f.putCaller(attrs)
		f.put(attrs, attr.ResponseID, responseID)
		f.put(attrs, attr.Model, servedModel)
		attr.PutStr(attrs, attr.Provider, rawProvider(attrs))
		f.putTokens(attrs)
	case attr.RoleNote:
		attrs.RemoveIf(func(key string, _ pcommon.Value) bool { return isReserved(key) })
		f.read(attrs, noteTree, sameName)
		f.put(attrs, attr.ResponseID, responseID)
		f.put(attrs, attr.CallID, callID)
		f.put(attrs, attr.Provider, provider)
		f.putDeployment(attrs)
		f.putCaller(attrs)
		if attrs.Remove(attr.ErrorType); strings.EqualFold(f.text[ending], "true") {
			attrs.PutStr(attr.ErrorType, calltype.Disconnected)
		}
	case attr.RoleGateway:
		f.read(attrs, gatewayTree, sameName)
		f.putCaller(attrs)
	}
	if role.FromGateway() {
		describeError(span)
	}
	attrs.PutStr(attr.SpanRole, string(role))
	attr.PutStr(attrs, attr.Dialect, string(source))
}

func (f *facts) putCall(span ptrace.Span, source sighting.Source) {
	attrs := span.Attributes()
	operation := cmp.Or(operations[f.text[callType]], f.text[callType])
	var isHit bool
	f.text[responseID], isHit = calltype.CutCacheHit(f.text[responseID])
	attr.PutStr(attrs, attr.Work, string(calltype.Of(f.text[callType])))
	if calltype.IsMessages(f.text[callType]) {
		attrs.PutBool(attr.Messages, true)
	}
	// Where the provider gave no id, the otel callback puts the call id in its place.
	if id := f.text[responseID]; f.text[callID] == "" && isUUID(id) && source == sighting.SourceOTel {
		f.text[callID], f.cut[callID] = id, f.cut[responseID]
	}
	f.put(attrs, attr.ResponseID, responseID)
	f.put(attrs, attr.CallID, callID)
	f.put(attrs, attr.LiteLLMTraceID, liteLLMTraceID)
	f.putModels(attrs, source)
	attr.PutStr(attrs, attr.Operation, operation)
	if streaming, err := strconv.ParseBool(f.text[stream]); err == nil {
		attrs.PutBool(attr.Stream, streaming)
	}
	f.putTokens(attrs)
	f.putDeployment(attrs)
	if isHit || f.text[cacheKey] != "" || strings.EqualFold(f.text[cacheHit], "true") {
		attrs.PutBool(attr.GatewayCacheHit, true)
	}
	// Without streaming, LiteLLM gives the end of the call as the completion's start.
	if at, err := time.Parse(time.RFC3339Nano, strings.Trim(f.text[completionStart], `"`)); err == nil && attr.Bool(attrs, attr.Stream) {
		attr.PutDuration(attrs, attr.FirstChunkTime, at.Sub(span.StartTimestamp().AsTime()))
	}
}

// putDeployment writes where the call went, and what the gateway charges there.
func (f *facts) putDeployment(attrs pcommon.Map) {
	if host := f.text[endpoint]; host != "" && f.text[port] != "" && !strings.Contains(host, "/") {
		f.text[endpoint] = net.JoinHostPort(host, f.text[port])
	}
	f.text[endpoint] = string(engine.ParseAddress(f.text[endpoint]))
	f.put(attrs, attr.Endpoint, endpoint)
	// A cost of 0 is kept: it shows a model without a price, which a span with no cost at all does not.
	if dollars, err := strconv.ParseFloat(f.text[gatewayCost], 64); err == nil && (dollars == 0 || sighting.NanoUSDOf(dollars) > 0) {
		attrs.PutDouble(attr.GatewayCost, dollars)
	}
}

// rawProvider is the one that answered, which the raw child has in its attributes' names.
func rawProvider(attrs pcommon.Map) string {
	for key := range attrs.All() {
		if provider, field := cutRawKey(key); field != "" && provider != "None" {
			return sighting.Clip(provider)
		}
	}
	return ""
}

// putModels tells the served name from the public one. The v1 callbacks put the
// served name in the request and, except for streams, the public one in the response.
func (f *facts) putModels(attrs pcommon.Map, source sighting.Source) {
	served, public := cmp.Or(f.text[servedModel], f.text[requestModel]), cmp.Or(f.text[publicModel], f.text[responseModel])
	if source == sighting.SourceOTelV2 {
		served, public = cmp.Or(f.text[servedModel], f.text[responseModel], f.text[requestModel]), f.text[requestModel]
	}
	served = cmp.Or(served, public)
	// A deployment's model begins with its provider. Any other name can begin like one, as openai/gpt-oss-120b does.
	prefix, rest, found := strings.Cut(served, "/")
	if found && (engine.IsProvider(prefix) || (served == f.text[servedModel] && prefix == cmp.Or(f.text[provider], prefix))) {
		served, f.text[provider] = rest, cmp.Or(f.text[provider], prefix)
	}
	if prefix, rest, _ := strings.Cut(public, "/"); public == served || (rest == served && (prefix == f.text[provider] || engine.IsProvider(prefix))) {
		public = ""
	}
	attr.PutStr(attrs, attr.Model, sighting.Clip(served))
	attr.PutStr(attrs, attr.PublicModel, sighting.Clip(public))
	f.put(attrs, attr.Provider, provider)
}

func (f *facts) putCaller(attrs pcommon.Map) {
	for i, text := range callerPaths {
		from := firstCallerField + field(i)
		if text.key == attr.Key {
			f.text[from] = sighting.HashedKey(f.text[from])
		}
		f.put(attrs, text.key, from)
	}
	if dict := f.text[traceMetadata]; dict != "" {
		attrs.Remove(attr.TraceMetadata)
		putTraceMetadata(attrs, attr.TraceMetadata, pyrepr.Value(dict), maxTraceMetadata)
	}
	attrs.Remove(attr.Tags)
	attr.PutStrings(attrs, attr.Tags, sighting.CleanTags(slices.DeleteFunc(append(f.tags, f.keyTags...), calltype.IsAutomaticTag)))
}

func isUUID(id string) bool {
	return len(id) == 36 && strings.Count(id, "-") == 4 && strings.Trim(id, "0123456789abcdef-") == ""
}

func renameParameters(attrs pcommon.Map) {
	for _, rename := range renames {
		if value, ok := attrs.Get(rename[0]); ok {
			number := pcommon.NewValueEmpty()
			value.CopyTo(number)
			attrs.Remove(rename[0])
			number.MoveTo(attrs.PutEmpty(rename[1]))
		}
	}
}

// describeError gives every failure an error.message, wherever the dialect put it.
func describeError(span ptrace.Span) {
	attrs := span.Attributes()
	if span.Status().Code() != ptrace.StatusCodeError {
		return
	}
	kind, message := attr.Str(attrs, attr.ErrorType), cmp.Or(attr.Str(attrs, attr.ErrorMessage), attr.Str(attrs, "exception"))
	for _, event := range span.Events().All() {
		kind = cmp.Or(kind, attr.Str(event.Attributes(), "exception.type"))
		message = cmp.Or(message, attr.Str(event.Attributes(), "exception.message"))
	}
	attr.PutStr(attrs, attr.ErrorType, kind)
	attr.PutStr(attrs, attr.ErrorMessage, message)
}
