package langfuseexporter

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// The attributes that Langfuse reads.
const (
	observationType     = "langfuse.observation.type"
	observationModel    = "langfuse.observation.model.name"
	observationLevel    = attr.Level
	observationInput    = "langfuse.observation.input"
	observationOutput   = "langfuse.observation.output"
	observationMetadata = "langfuse.observation.metadata."
	statusMessage       = "langfuse.observation.status_message"
	completionStart     = "langfuse.observation.completion_start_time"
	usageDetails        = "langfuse.observation.usage_details"
	costDetails         = "langfuse.observation.cost_details"
	traceMetadataObject = attr.TraceMetadata
	traceMetadata       = traceMetadataObject + "."
)

// Each list is in Langfuse's order of preference.
var (
	modelKeys = []string{
		observationModel, "gen_ai.response.model", "ai.model.id", "gen_ai.request.model", "llm.response.model", "llm.model_name", "model",
	}
	userKeys = []string{
		"langfuse.user.id", attr.EndUser,
		observationMetadata + "langfuse_user_id", traceMetadata + "langfuse_user_id", "ai.telemetry.metadata.userId",
	}
	sessionKeys = []string{
		"langfuse.session.id", attr.Session, "gen_ai.conversation.id",
		observationMetadata + "langfuse_session_id", traceMetadata + "langfuse_session_id", "ai.telemetry.metadata.sessionId",
	}
	tagKeys = []string{
		attr.Tags, "langfuse.tags",
		observationMetadata + "langfuse_tags", traceMetadata + "langfuse_tags", "ai.telemetry.metadata.tags", "tag.tags",
	}
)

// firstText returns the first of the attributes that is not empty, as text.
func firstText(attrs pcommon.Map, keys ...string) string {
	for _, key := range keys {
		if value, ok := attrs.Get(key); ok {
			if text := value.AsString(); text != "" {
				return text
			}
		}
	}
	return ""
}

func has(attrs pcommon.Map, key string) bool {
	_, ok := attrs.Get(key)
	return ok
}

func hasAnyPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// rename moves an attribute, or just removes it when the new name is taken.
func rename(attrs pcommon.Map, from, to string) {
	value, ok := attrs.Get(from)
	if !ok {
		return
	}
	moved := pcommon.NewValueEmpty()
	value.MoveTo(moved)
	attrs.Remove(from)
	if !has(attrs, to) {
		moved.MoveTo(attrs.PutEmpty(to))
	}
}
