package langfuseexporter

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
)

// mapSpan turns canonical attributes into those that Langfuse reads.
func mapSpan(span ptrace.Span) {
	attrs, role := span.Attributes(), attr.RoleOf(span)
	switch {
	case isGeneration(span):
		arrangeContent(span, role)
		putLevel(span)
		mapGeneration(span)
	case role != attr.RoleOther:
		arrangeContent(span, role)
		putLevel(span)
		attrs.PutStr(observationType, "span")
		hideUsage(attrs)
		hideModel(attrs)
	case has(attrs, attr.UsageOwner), has(attrs, attr.Dialect):
		// An application's span around a call, or a router's, keeps its type, unless that makes it a second generation.
		// One whose call left without its prompt stays a generation, for the link.
		if claimsGeneration(attrs) && !hasPrompt(attrs) {
			attrs.PutStr(observationType, "span")
		}
		hideUsage(attrs)
		hideModel(attrs)
	default:
		if attr.Failed(span) && firstText(attrs, modelKeys...) != "" && !reportsUsage(attrs) {
			putNoUsage(attrs)
		}
		putMetadata(attrs, samplingMetadata)
		return
	}
	putMetadata(attrs, samplingMetadata)
	putMetadata(attrs, callMetadata)
}

// ownsUsage takes the call span for the owner in a pipeline without llm_correlate.
func ownsUsage(span ptrace.Span) bool {
	if has(span.Attributes(), attr.UsageOwner) {
		return attr.Bool(span.Attributes(), attr.UsageOwner)
	}
	return attr.RoleOf(span) == attr.RoleCall
}

func isGeneration(span ptrace.Span) bool {
	return attr.RoleOf(span) == attr.RoleCall || ownsUsage(span)
}

func claimsGeneration(attrs pcommon.Map) bool {
	return slices.Contains(
		[]string{"generation", "embedding", "LLM", "EMBEDDING", "chat", "completion", "text_completion", "generate_content", "generate", "embeddings"},
		firstText(attrs, observationType, "openinference.span.kind", attr.Operation))
}

func mapGeneration(span ptrace.Span) {
	attrs := span.Attributes()
	attrs.PutStr(observationType, "generation")
	switch attr.Str(attrs, attr.Operation) {
	case "embeddings":
		attrs.PutStr(observationType, "embedding")
	case "invoke_agent", "agent_step":
		// Langfuse drops the usage of these two.
		rename(attrs, attr.Operation, observationMetadata+"operation")
	}
	attr.PutStr(attrs, observationModel, attr.Str(attrs, attr.Model))
	if at := firstTokenAt(span); at > 0 {
		attrs.PutStr(completionStart, at.AsTime().Format(time.RFC3339Nano))
	}

	owns := ownsUsage(span)
	if tokens, known := tokensOf(attrs); owns && known {
		attrs.PutStr(usageDetails, usageJSON(tokens))
		hideCost(attrs)
	} else {
		hideUsage(attrs)
		// Given a model and content but no usage, Langfuse counts tokens itself.
		if attr.Str(attrs, observationLevel) == "ERROR" {
			putNoUsage(attrs)
		} else if hasContent(span) {
			hideModel(attrs)
		}
	}
	if owns {
		attr.PutStr(attrs, costDetails, costJSON(attrs))
	}
}

func firstTokenAt(span ptrace.Span) pcommon.Timestamp {
	if at := attr.Int(span.Attributes(), attr.CallFirstTokenAt); at > 0 {
		return pcommon.Timestamp(at)
	}
	if wait := attr.Duration(span.Attributes(), attr.FirstChunkTime); wait > 0 {
		return span.StartTimestamp() + pcommon.Timestamp(wait)
	}
	return 0
}

// hideModel keeps Langfuse from tokenising and pricing a span.
func hideModel(attrs pcommon.Map) {
	attr.PutStr(attrs, observationMetadata+"model", cmp.Or(attr.Str(attrs, attr.Model), firstText(attrs, modelKeys...)))
	attrs.RemoveIf(func(key string, _ pcommon.Value) bool { return slices.Contains(modelKeys, key) })
}

// putLevel leaves a top span the message that it took from below, unless it has its own.
func putLevel(span ptrace.Span) {
	level, message := levelOf(span)
	attr.PutStr(span.Attributes(), observationLevel, level)
	attr.PutStr(span.Attributes(), statusMessage, message)
}

// levelOf returns "" for a span that went well.
func levelOf(span ptrace.Span) (level, message string) {
	attrs := span.Attributes()
	failed := match.Status(attr.Str(attrs, attr.CallStatus)) == match.StatusFailed
	message = cmp.Or(attr.Str(attrs, attr.ErrorMessage), span.Status().Message(), attr.Str(attrs, attr.ErrorType))
	switch {
	case !failed && attr.Bool(attrs, attr.CallRetried):
		return "WARNING", cmp.Or(message, "Succeeded after a failed attempt")
	case failed || attr.Failed(span):
		return "ERROR", message
	}
	return "", ""
}
