package langfusetest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Observation is the row that Langfuse stores for one span. Nothing in it is inherited from other spans.
// Attribute names are spelt out in this package, so that a wrong name in the exporter fails a test.
type Observation struct {
	// Project is the public key of the project that took the span.
	Project               string
	TraceID, ID, ParentID string
	Name, Service         string
	// Type and Level are upper case, as in Langfuse's API: GENERATION, SPAN; DEFAULT, ERROR.
	Type, Level          string
	Model, StatusMessage string
	User, Session        string
	// TraceName is what a filter sees: the name that was sent, or on a root its own name.
	TraceName string
	// Environment is never empty.
	Environment, Version, Release string
	// AppRoot makes a span a root although it has a parent id.
	AppRoot bool
	// PromptName and PromptVersion are the linked prompt. Only a generation has one, and every prompt is taken to exist.
	PromptName      string
	PromptVersion   int
	ModelParameters map[string]any
	Tags            []string
	Input, Output   string
	// Start, End and CompletionStart are cut to milliseconds. CompletionStart is zero when not sent.
	Start, End, CompletionStart time.Time
	// Usage and Cost hold what was sent and what Langfuse derives, which for KnownModel includes tokens and prices.
	// Langfuse adds them up over all types.
	Usage map[string]int64
	Cost  map[string]decimal.Decimal
	// Tokenized says that Langfuse would count tokens itself if it knew the model.
	Tokenized bool
	// Metadata holds the filterable keys.
	Metadata   map[string]string
	Attributes pcommon.Map

	sentTraceName string
	sentUsage     buckets
	sentCost      numbers
}

// IsRoot reports whether the row passes Langfuse's root filter. A span whose parent never arrives does not.
func (o Observation) IsRoot() bool { return o.ParentID == "" || o.AppRoot }

// InputTokens adds up the usage buckets whose name contains "input".
func (o Observation) InputTokens() int64 { return o.tokens("input") }

// OutputTokens adds up the usage buckets whose name contains "output".
func (o Observation) OutputTokens() int64 { return o.tokens("output") }

func (o Observation) tokens(word string) (sum int64) {
	for bucket, n := range o.Usage {
		if strings.Contains(bucket, word) {
			sum += n
		}
	}
	return sum
}

// convert makes a row of each span that has its ids, and counts the others.
func convert(project string, td ptrace.Traces, count tokenizer) (rows []Observation, invalid int) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				if span.TraceID().IsEmpty() || span.SpanID().IsEmpty() {
					invalid++
					continue
				}
				row := observe(span, rs.Resource().Attributes())
				row.Project = project
				row.derive(count)
				rows = append(rows, row)
			}
		}
	}
	return rows, invalid
}

func observe(span ptrace.Span, resource pcommon.Map) Observation {
	attrs := span.Attributes()
	o := Observation{
		TraceID: span.TraceID().String(), ID: span.SpanID().String(), ParentID: span.ParentSpanID().String(),
		Name:          cmp.Or(first(attrs, "gen_ai.tool.name", "genkit:name", "logfire.msg", "ai.toolCall.name", "ai.operationId"), span.Name()),
		Service:       first(resource, "service.name"),
		Type:          typeOf(attrs),
		Level:         levelOf(span),
		StatusMessage: cmp.Or(first(attrs, "langfuse.observation.status_message"), span.Status().Message()),
		User: first(attrs, "langfuse.user.id", "user.id", "langfuse.observation.metadata.langfuse_user_id",
			"langfuse.trace.metadata.langfuse_user_id", "ai.telemetry.metadata.userId"),
		Session: first(attrs, "langfuse.session.id", "session.id", "gen_ai.conversation.id",
			"langfuse.observation.metadata.langfuse_session_id", "langfuse.trace.metadata.langfuse_session_id", "ai.telemetry.metadata.sessionId"),
		sentTraceName:   first(attrs, "langfuse.trace.name"),
		Environment:     environmentOf(attrs, resource),
		Version:         cmp.Or(first(attrs, "langfuse.version"), first(resource, "service.version")),
		Release:         cmp.Or(first(attrs, "langfuse.release"), first(resource, "langfuse.release")),
		AppRoot:         first(attrs, "langfuse.internal.is_app_root") == "true",
		ModelParameters: parametersOf(attrs),
		Tags:            tagsOf(attrs),
		Start:           cmp.Or(span.StartTimestamp(), span.EndTimestamp()).AsTime().Truncate(time.Millisecond),
		End:             cmp.Or(span.EndTimestamp(), span.StartTimestamp()).AsTime().Truncate(time.Millisecond),
		Metadata:        metadataOf(attrs),
		Attributes:      attrs,
	}
	if o.TraceName = o.sentTraceName; o.IsRoot() {
		o.TraceName = cmp.Or(o.TraceName, o.Name)
	}
	if o.Type == "GENERATION" {
		o.PromptName = first(attrs, "langfuse.observation.prompt.name", "langfuse.prompt.name")
		o.PromptVersion, _ = strconv.Atoi(first(attrs, "langfuse.observation.prompt.version", "langfuse.prompt.version")) // else 0
	}
	if at, err := time.Parse(time.RFC3339Nano, strings.Trim(first(attrs, "langfuse.observation.completion_start_time"), `"`)); err == nil {
		o.CompletionStart = at.Truncate(time.Millisecond)
	}
	o.Input, o.Output = contentOf(span)
	if operation := first(attrs, "gen_ai.operation.name"); operation != "invoke_agent" && operation != "agent_step" {
		o.Model = first(attrs, "langfuse.observation.model.name", "gen_ai.response.model", "ai.model.id",
			"gen_ai.request.model", "llm.response.model", "llm.model_name", "model")
		o.sentUsage, o.sentCost = usageOf(attrs), costOf(attrs)
		o.Tokenized = o.Model != "" && o.Input+o.Output != "" && len(o.sentUsage) == 0 && len(o.sentCost) == 0
	}
	return o
}

var (
	reservedPrefix   = regexp.MustCompile(`^(langfuse[-_]?)+`)
	validEnvironment = regexp.MustCompile(`^[a-z0-9_-]+$`)
)

func environmentOf(attrs, resource pcommon.Map) string {
	var name string
	for _, key := range []string{"langfuse.environment", "deployment.environment.name", "deployment.environment"} {
		name = cmp.Or(name, first(attrs, key), first(resource, key))
	}
	name = reservedPrefix.ReplaceAllString(strings.ToLower(name), "")
	if name = name[:min(len(name), 40)]; !validEnvironment.MatchString(name) {
		return "default"
	}
	return name
}

// parametersOf keeps numbers and turns all else into text.
func parametersOf(attrs pcommon.Map) map[string]any {
	var parameters map[string]any
	if json.Unmarshal([]byte(first(attrs, "langfuse.observation.model.parameters", "llm.invocation_parameters", "model_config")), &parameters) != nil {
		parameters = map[string]any{}
		for key, value := range attrs.All() {
			if name, ok := strings.CutPrefix(key, "gen_ai.request."); ok && name != "model" {
				parameters[name] = value.AsRaw()
			}
		}
	}
	for name, value := range parameters {
		switch value.(type) {
		case string, int64, float64:
		default:
			text, _ := json.Marshal(value) // it came from JSON or an attribute
			parameters[name] = string(text)
		}
	}
	return parameters
}

// first returns the first of the attributes that is not empty, as text.
func first(attrs pcommon.Map, keys ...string) string {
	for _, key := range keys {
		if value, ok := attrs.Get(key); ok && value.AsString() != "" {
			return value.AsString()
		}
	}
	return ""
}

func typeOf(attrs pcommon.Map) string {
	switch kind := first(attrs, "langfuse.observation.type"); kind {
	case "span", "generation", "event", "embedding", "agent", "tool", "chain", "retriever", "guardrail", "evaluator":
		return strings.ToUpper(kind)
	}
	switch kind := first(attrs, "openinference.span.kind"); kind {
	case "LLM":
		return "GENERATION"
	case "CHAIN", "RETRIEVER", "EMBEDDING", "AGENT", "TOOL", "GUARDRAIL", "EVALUATOR":
		return kind
	}
	switch first(attrs, "gen_ai.operation.name") {
	case "chat", "completion", "text_completion", "generate_content", "generate":
		return "GENERATION"
	case "embeddings":
		return "EMBEDDING"
	case "invoke_agent", "create_agent":
		return "AGENT"
	case "execute_tool":
		return "TOOL"
	}
	switch {
	case first(attrs, "gen_ai.tool.name", "gen_ai.tool.call.id") != "":
		return "TOOL"
	case first(attrs, "langfuse.observation.model.name", "gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "model") != "":
		return "GENERATION"
	}
	return "SPAN"
}

func levelOf(span ptrace.Span) string {
	switch strings.ToUpper(first(span.Attributes(), "langfuse.observation.level")) {
	case "DEBUG", "TRACE", "VERBOSE":
		return "DEBUG"
	case "DEFAULT", "INFO", "LOG", "NOTICE", "OK", "SUCCESS":
		return "DEFAULT"
	case "WARNING", "WARN":
		return "WARNING"
	case "ERROR", "FATAL", "CRITICAL":
		return "ERROR"
	}
	if span.Status().Code() == ptrace.StatusCodeError {
		return "ERROR"
	}
	return "DEFAULT"
}

func tagsOf(attrs pcommon.Map) []string {
	// An array attribute reads as JSON text too.
	text := first(attrs, "langfuse.trace.tags", "langfuse.tags", "langfuse.observation.metadata.langfuse_tags",
		"langfuse.trace.metadata.langfuse_tags", "ai.telemetry.metadata.tags", "tag.tags")
	var tags []string
	if text == "" || json.Unmarshal([]byte(text), &tags) == nil {
		return tags
	}
	tags = strings.Split(text, ",")
	for i := range tags {
		tags[i] = strings.TrimSpace(tags[i])
	}
	return tags
}

// metadataOf goes from the weakest source to the strongest: a dotted key beats the JSON object, the trace the observation.
func metadataOf(attrs pcommon.Map) map[string]string {
	metadata := make(map[string]string)
	for _, source := range []string{"ai.telemetry.metadata", "langfuse.metadata", "langfuse.observation.metadata", "langfuse.trace.metadata"} {
		flatten(metadata, "", []byte(first(attrs, source)))
		for key, value := range attrs.All() {
			if name, ok := strings.CutPrefix(key, source+"."); ok {
				metadata[name] = value.AsString()
			}
		}
	}
	return metadata
}

// flatten names the members of a nested object "outer.inner". It reports whether the text is an object with members.
func flatten(into map[string]string, prefix string, object []byte) bool {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return false
	}
	for key, raw := range members {
		var text string
		if json.Unmarshal(raw, &text) == nil {
			into[prefix+key] = text
		} else if !flatten(into, prefix+key+".", raw) {
			into[prefix+key] = string(raw)
		}
	}
	return len(members) > 0
}
