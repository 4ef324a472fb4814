package langfusetest

import (
	"encoding/json"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// contentOf takes input and output as a pair from the first source that has either.
// The rules for Genkit, Vercel, Flue, LiveKit, Vertex and Pydantic AI are left out.
func contentOf(span ptrace.Span) (input, output string) {
	attrs := span.Attributes()
	pair := func(in, out string) [2]string { return [2]string{first(attrs, in), first(attrs, out)} }
	for _, source := range [][2]string{
		pair("langfuse.observation.input", "langfuse.observation.output"),
		operationDetails(span),
		{
			events(span, "gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message"),
			events(span, "gen_ai.choice"),
		},
		{events(span, "gen_ai.content.prompt"), events(span, "gen_ai.content.completion")},
		pair("prompt", "all_messages_events"),
		pair("mlflow.spanInputs", "mlflow.spanOutputs"),
		pair("traceloop.entity.input", "traceloop.entity.output"),
		pair("input.value", "output.value"),
		pair("input", "output"),
		pair("tool_arguments", "tool_response"),
		{prefixed(attrs, "gen_ai.prompt"), prefixed(attrs, "gen_ai.completion")},
		{prefixed(attrs, "llm.input_messages"), prefixed(attrs, "llm.output_messages")},
		messages(attrs),
		pair("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
	} {
		if source != [2]string{} {
			return source[0], source[1]
		}
	}
	return "", ""
}

func messages(attrs pcommon.Map) [2]string {
	input := first(attrs, "gen_ai.input.messages")
	if input != "" {
		input = withInstructions(first(attrs, "gen_ai.system_instructions"), input)
	}
	return [2]string{input, first(attrs, "gen_ai.output.messages")}
}

// withInstructions puts a system message in front of a list of messages.
func withInstructions(instructions, input string) string {
	var list []json.RawMessage
	if instructions == "" || json.Unmarshal([]byte(input), &list) != nil {
		return instructions + input
	}
	var parts []struct{ Content string }
	if json.Unmarshal([]byte(instructions), &parts) == nil {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = part.Content
		}
		instructions = strings.Join(texts, "\n")
	}
	text, _ := json.Marshal(instructions) // neither can fail
	all, _ := json.Marshal(slices.Insert(list, 0, json.RawMessage(`{"role":"system","content":`+string(text)+`}`)))
	return string(all)
}

func operationDetails(span ptrace.Span) [2]string {
	for _, event := range span.Events().All() {
		if event.Name() == "gen_ai.client.inference.operation.details" {
			return messages(event.Attributes())
		}
	}
	return [2]string{}
}

// events returns the attributes of the named events as a JSON array.
func events(span ptrace.Span, names ...string) string {
	list := pcommon.NewValueSlice()
	for _, event := range span.Events().All() {
		if slices.Contains(names, event.Name()) {
			event.Attributes().CopyTo(list.Slice().AppendEmpty().SetEmptyMap())
		}
	}
	if list.Slice().Len() == 0 {
		return ""
	}
	return list.AsString()
}

// prefixed returns the attributes under a prefix as a flat JSON object.
func prefixed(attrs pcommon.Map, prefix string) string {
	if whole := first(attrs, prefix); whole != "" {
		return whole
	}
	object := pcommon.NewValueMap()
	for key, value := range attrs.All() {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			value.CopyTo(object.Map().PutEmpty(strings.TrimPrefix(rest, ".")))
		}
	}
	if object.Map().Len() == 0 {
		return ""
	}
	return object.AsString()
}
