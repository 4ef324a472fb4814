package langfuseexporter

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
)

const (
	inputMessages  = "gen_ai.input.messages"
	outputMessages = "gen_ai.output.messages"
	numberedInput  = "gen_ai.prompt."
)

var contentKeys = []string{
	observationInput, observationOutput, inputMessages, outputMessages, "gen_ai.system_instructions",
	"gen_ai.tool.definitions", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result",
	"input", "output", "input.value", "output.value", "prompt", "events", "all_messages_events", "tool_arguments", "tool_response",
	"mlflow.spanInputs", "mlflow.spanOutputs", "traceloop.entity.input", "traceloop.entity.output",
}

func isContent(key string) bool {
	return slices.Contains(contentKeys, key) ||
		hasAnyPrefix(key, "gen_ai.prompt", "gen_ai.completion", "llm.input_messages", "llm.output_messages", "ai.prompt", "ai.response.")
}

func isContentEvent(event ptrace.SpanEvent) bool { return strings.HasPrefix(event.Name(), "gen_ai.") }

func hasContent(span ptrace.Span) bool { return holds(span, isContent) }

// holds reports whether the span has a content event, or an attribute that matches.
func holds(span ptrace.Span, matches func(key string) bool) bool {
	for key := range span.Attributes().All() {
		if matches(key) {
			return true
		}
	}
	for _, event := range span.Events().All() {
		if isContentEvent(event) {
			return true
		}
	}
	return false
}

// arrangeContent makes both sides of a call show. Langfuse takes input and output from the first
// source that has either, and the GenAI messages come last, so any other source would hide them.
func arrangeContent(span ptrace.Span, role attr.Role) {
	attrs := span.Attributes()
	if role == attr.RoleRaw {
		for key := range attrs.All() {
			if strings.HasPrefix(key, "llm.") && strings.HasSuffix(key, ".choices") {
				rename(attrs, key, observationOutput)
				break
			}
		}
	}
	if holds(span, outranksMessages) {
		rename(attrs, inputMessages, observationInput)
		rename(attrs, outputMessages, observationOutput)
	}
}

func outranksMessages(key string) bool {
	return isContent(key) && !hasAnyPrefix(key, inputMessages, outputMessages, "gen_ai.system_instructions", "gen_ai.tool.")
}
