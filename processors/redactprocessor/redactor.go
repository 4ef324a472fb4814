package redactprocessor

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/glob"
)

type redactor struct {
	config *Config
	// keepUnowned is the choice for spans that do not say whose they are: they could be any team's.
	keepUnowned bool
}

func newRedactor(config *Config) *redactor {
	anyTeamDrops := slices.Contains(slices.Collect(maps.Values(config.Teams)), ContentDrop)
	return &redactor{config: config, keepUnowned: config.Content == ContentKeep && !anyTeamDrops}
}

func (r *redactor) redactTraces(_ context.Context, td ptrace.Traces) (ptrace.Traces, error) {
	for _, rs := range td.ResourceSpans().All() {
		filterKnown(rs.Resource().Attributes(), r.keepUnowned)
		for _, ss := range rs.ScopeSpans().All() {
			filterKnown(ss.Scope().Attributes(), r.keepUnowned)
			for _, span := range ss.Spans().All() {
				r.redact(span)
			}
		}
	}
	return td, nil
}

func (r *redactor) redact(span ptrace.Span) {
	role := attr.RoleOf(span)
	keep := r.keepsContent(span, role)
	filter := func(attrs pcommon.Map) {
		if role == attr.RoleOther {
			filterKnown(attrs, keep)
		} else {
			r.filterAllowed(attrs, role, keep)
		}
	}
	filter(span.Attributes())
	span.Events().RemoveIf(func(event ptrace.SpanEvent) bool {
		if isContentEvent(event.Name()) {
			filterKnown(event.Attributes(), keep)
			return !keep || role == attr.RoleNote
		}
		filter(event.Attributes())
		return role != attr.RoleOther && event.Name() != "exception"
	})
	for _, link := range span.Links().All() {
		filter(link.Attributes())
	}
	if text := span.Status().Message(); text != "" {
		span.Status().SetMessage(scrubMessage(text, keep))
	}
}

func (r *redactor) keepsContent(span ptrace.Span, role attr.Role) bool {
	team := attr.Str(span.Attributes(), attr.Team)
	if choice, ok := r.config.Teams[team]; ok && team != "" {
		return choice == ContentKeep
	}
	if team != "" || role == attr.RoleCall {
		return r.config.Content == ContentKeep
	}
	return r.keepUnowned
}

// filterAllowed leaves only what the allowlist names.
func (r *redactor) filterAllowed(attrs pcommon.Map, role attr.Role, keepContent bool) {
	attrs.RemoveIf(func(key string, value pcommon.Value) bool {
		switch classOf(key, role) {
		case fact:
			return false
		case message:
			value.SetStr(scrubMessage(value.AsString(), keepContent))
			return false
		case content:
			// The note's attributes are the client's metadata under their own names, beside other requests' prompts.
			if !keepContent || role == attr.RoleNote {
				return true
			}
		case unlisted:
			if len(r.config.Allow) == 0 || !glob.Any(r.config.Allow, key) || isSecretKey(key) || (!keepContent && isKnownContent(key)) {
				return true
			}
		}
		maskValue(value)
		return false
	})
}

// filterKnown removes what is known to be secret or content, and leaves the rest.
func filterKnown(attrs pcommon.Map, keepContent bool) {
	attrs.RemoveIf(func(key string, value pcommon.Value) bool {
		if isSecretKey(key) || (!keepContent && isKnownContent(key)) {
			return true
		}
		if allowlist[key] == message || key == "exception.stacktrace" {
			value.SetStr(scrubMessage(value.AsString(), keepContent))
		} else {
			maskValue(value)
		}
		return false
	})
}

func maskValue(value pcommon.Value) {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		if masked := maskKeys(value.Str()); masked != value.Str() {
			value.SetStr(masked)
		}
	case pcommon.ValueTypeSlice:
		for _, item := range value.Slice().All() {
			maskValue(item)
		}
	case pcommon.ValueTypeMap:
		filterKnown(value.Map(), true)
	}
}
