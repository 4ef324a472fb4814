package langfusetest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Observation is the row that Langfuse stores for one span. Nothing in it is inherited from other spans.
// Attribute names are spelt out in this package, so that a wrong name in the exporter fails a test.
type Observation struct {
	// Project is the public key that the span was sent with.
	Project               string
	TraceID, ID, ParentID string
	Name, Service         string
	// Type and Level are upper case, as in Langfuse's API: GENERATION, SPAN; DEFAULT, ERROR.
	Type, Level              string
	Model, StatusMessage     string
	User, Session, TraceName string
	Tags                     []string
	Input, Output            string
	// Start, End and CompletionStart are cut to milliseconds. CompletionStart is zero when not sent.
	Start, End, CompletionStart time.Time
	// Usage and Cost hold what was sent and the derived totals. Langfuse adds them up over all types.
	Usage map[string]int64
	Cost  map[string]decimal.Decimal
	// Tokenized says that Langfuse would count tokens itself if it knew the model.
	Tokenized bool
	// Metadata holds the filterable keys.
	Metadata   map[string]string
	Attributes pcommon.Map
}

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

// convert reports false when any span lacks an id: there is no partial success.
func convert(project string, td ptrace.Traces) ([]Observation, bool) {
	var rows []Observation
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				if span.TraceID().IsEmpty() || span.SpanID().IsEmpty() {
					return nil, false
				}
				row := observe(span)
				row.Project, row.Service = project, first(rs.Resource().Attributes(), "service.name")
				rows = append(rows, row)
			}
		}
	}
	return rows, true
}

func observe(span ptrace.Span) Observation {
	attrs := span.Attributes()
	o := Observation{
		TraceID: span.TraceID().String(), ID: span.SpanID().String(), ParentID: span.ParentSpanID().String(),
		Name:          cmp.Or(first(attrs, "gen_ai.tool.name", "genkit:name", "logfire.msg", "ai.toolCall.name", "ai.operationId"), span.Name()),
		Type:          typeOf(attrs),
		Level:         levelOf(span),
		StatusMessage: cmp.Or(first(attrs, "langfuse.observation.status_message"), span.Status().Message()),
		User: first(attrs, "langfuse.user.id", "user.id", "langfuse.observation.metadata.langfuse_user_id",
			"langfuse.trace.metadata.langfuse_user_id", "ai.telemetry.metadata.userId"),
		Session: first(attrs, "langfuse.session.id", "session.id", "gen_ai.conversation.id",
			"langfuse.observation.metadata.langfuse_session_id", "langfuse.trace.metadata.langfuse_session_id", "ai.telemetry.metadata.sessionId"),
		TraceName:  first(attrs, "langfuse.trace.name"),
		Tags:       tagsOf(attrs),
		Start:      cmp.Or(span.StartTimestamp(), span.EndTimestamp()).AsTime().Truncate(time.Millisecond),
		End:        cmp.Or(span.EndTimestamp(), span.StartTimestamp()).AsTime().Truncate(time.Millisecond),
		Metadata:   metadataOf(attrs),
		Attributes: attrs,
	}
	if o.ParentID == "" || first(attrs, "langfuse.internal.is_app_root") == "true" {
		o.TraceName = cmp.Or(o.TraceName, o.Name)
	}
	if at, err := time.Parse(time.RFC3339Nano, strings.Trim(first(attrs, "langfuse.observation.completion_start_time"), `"`)); err == nil {
		o.CompletionStart = at.Truncate(time.Millisecond)
	}
	o.Input, o.Output = contentOf(span)
	if operation := first(attrs, "gen_ai.operation.name"); operation != "invoke_agent" && operation != "agent_step" {
		o.Model = first(attrs, "langfuse.observation.model.name", "gen_ai.response.model", "ai.model.id",
			"gen_ai.request.model", "llm.response.model", "llm.model_name", "model")
		o.Usage, o.Cost = usageOf(attrs), costOf(attrs)
		o.Tokenized = o.Model != "" && o.Input+o.Output != "" && len(o.Usage) == 0 && len(o.Cost) == 0 && o.Level != "ERROR"
	}
	return o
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
	return slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
}

// metadataOf goes from the weakest source to the strongest: a dotted key beats the JSON object, the trace the observation.
func metadataOf(attrs pcommon.Map) map[string]string {
	metadata := make(map[string]string)
	for _, source := range []string{"ai.telemetry.metadata", "langfuse.metadata", "langfuse.observation.metadata", "langfuse.trace.metadata"} {
		var object map[string]json.RawMessage
		if json.Unmarshal([]byte(first(attrs, source)), &object) == nil {
			for key, raw := range object {
				var text string
				if json.Unmarshal(raw, &text) != nil {
					text = string(raw)
				}
				metadata[key] = text
			}
		}
		for key, value := range attrs.All() {
			if name, ok := strings.CutPrefix(key, source+"."); ok {
				metadata[name] = value.AsString()
			}
		}
	}
	return metadata
}
