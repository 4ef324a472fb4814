package attr

import (
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Langfuse's attributes that stages before its exporter use too.
const (
	Environment = "langfuse.environment"
	Level       = "langfuse.observation.level"
	// AppRoot makes a root of a span that has a parent.
	AppRoot = "langfuse.internal.is_app_root"
	// TraceMetadata is a JSON object. With a dot and a name appended, it is one entry.
	TraceMetadata = "langfuse.trace.metadata"
	// Deployment is the environment of a whole process, which Environment overrides.
	Deployment = "deployment.environment.name"
)

// EnvironmentOf returns the environment as Langfuse reads it, and the attribute that has it.
func EnvironmentOf(resource pcommon.Resource, span ptrace.Span) (key, value string) {
	for _, key := range [...]string{Environment, Deployment, "deployment.environment"} {
		for _, attrs := range [...]pcommon.Map{span.Attributes(), resource.Attributes()} {
			if value := Str(attrs, key); value != "" {
				return key, value
			}
		}
	}
	return "", ""
}

// IsRoot reports whether Langfuse takes the span for the top of its trace.
func IsRoot(span ptrace.Span) bool {
	if span.ParentSpanID().IsEmpty() {
		return true
	}
	mark, marked := span.Attributes().Get(AppRoot)
	return marked && mark.AsString() == "true"
}

// Failed reports whether a span says that it failed. Langfuse's SDKs set a level and no status,
// and HTTP instrumentation leaves the status of a refused request unset.
func Failed(span ptrace.Span) bool {
	if span.Status().Code() == ptrace.StatusCodeError {
		return true
	}
	for key, value := range span.Attributes().All() {
		if MarksFailure(span, key, value) {
			return true
		}
	}
	return false
}

// MarksFailure is Failed for one of the span's attributes.
func MarksFailure(span ptrace.Span, key string, value pcommon.Value) bool {
	switch key {
	case Level:
		level := strings.ToUpper(value.Str())
		return level == "ERROR" || level == "FATAL" || level == "CRITICAL"
	case "http.response.status_code":
		code, _ := Number(value)
		return code >= http.StatusBadRequest && span.Kind() == ptrace.SpanKindServer && RoleOf(span) == RoleGateway
	}
	return false
}

// MarksExperiment reports whether an attribute puts its span in an experiment run of Langfuse's SDK.
func MarksExperiment(key string, value pcommon.Value) bool {
	return strings.HasPrefix(key, "langfuse.experiment.") || (key == Environment && value.Str() == "sdk-experiment")
}
