package normalizeprocessor

import (
	"cmp"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/processors/normalizeprocessor/internal/pyrepr"
)

// maxTraceMetadata bounds the entries of a request's trace_metadata, nested ones included.
const maxTraceMetadata = 64

// putTraceMetadata gives each entry an attribute, named as Langfuse flattens them, so that llm_redact can judge it by its name.
func putTraceMetadata(attrs pcommon.Map, prefix string, dict pyrepr.Value, room int) int {
	for name, value := range dict.Fields() {
		key := prefix + "." + name
		if room--; room < 0 {
			break
		}
		switch {
		case name == "", len(key) > sighting.MaxText, value == "None", value == "null", value == `""`, value == "''":
		case strings.HasPrefix(string(value), "{"):
			room = putTraceMetadata(attrs, key, value, room)
		case value == "True", value == "False":
			attrs.PutStr(key, strings.ToLower(string(value)))
		default:
			attr.PutStr(attrs, key, strings.Clone(sighting.Clip(cmp.Or(value.Text(), string(value)))))
		}
	}
	return room
}
