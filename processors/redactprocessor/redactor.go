package redactprocessor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/glob"
	"github.com/gputoll/gputoll/internal/model/mask"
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
			ss.Scope().SetName(mask.Text(ss.Scope().Name()))
			ss.Scope().SetVersion(mask.Text(ss.Scope().Version()))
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
	span.SetName(mask.Text(span.Name()))
	span.TraceState().FromRaw(mask.Text(span.TraceState().AsRaw()))
	filter(span.Attributes())
	span.Events().RemoveIf(func(event ptrace.SpanEvent) bool {
		if event.SetName(mask.Text(event.Name())); isContentEvent(event.Name()) {
			filterKnown(event.Attributes(), keep)
			return !keep || role == attr.RoleNote
		}
		filter(event.Attributes())
		return role != attr.RoleOther && event.Name() != "exception"
	})
	for _, link := range span.Links().All() {
		link.TraceState().FromRaw(mask.Text(link.TraceState().AsRaw()))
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
			maskValue(value, mask.Text)
		case configured:
			maskValue(value, mask.Name)
		case number:
			return !isNumber(value)
		case errorCode:
			if maskValue(value, mask.Text); strings.ContainsAny(value.AsString(), " \n{") {
				value.SetStr(scrubMessage(value.AsString(), keepContent))
			}
		case message:
			value.SetStr(scrubMessage(value.AsString(), keepContent))
		case content:
			// The note's attributes are the client's metadata under their own names, beside other requests' prompts.
			if !keepContent || role == attr.RoleNote {
				return true
			}
			maskValue(value, mask.Content)
		case unlisted:
			return len(r.config.Allow) == 0 || !glob.Any(r.config.Allow, key) || !cleanKnown(key, value, keepContent)
		}
		return false
	})
}

// filterKnown removes what is known to be secret or content, and leaves the rest.
func filterKnown(attrs pcommon.Map, keepContent bool) {
	attrs.RemoveIf(func(key string, value pcommon.Value) bool { return !cleanKnown(key, value, keepContent) })
}

// cleanKnown masks an attribute that is judged by its name alone, and reports whether it may stay.
func cleanKnown(key string, value pcommon.Value, keepContent bool) (stays bool) {
	switch {
	case isSecretKey(key):
		return false
	case isKnownContent(key):
		if keepContent {
			maskValue(value, mask.Content)
		}
		return keepContent
	case isErrorText(key, value):
		value.SetStr(scrubMessage(value.AsString(), keepContent))
	case strings.HasSuffix(key, "url.query") || strings.HasSuffix(key, "url.fragment") || strings.HasSuffix(key, "query_string"):
		maskValue(value, func(query string) string { return mask.Text("?" + query)[1:] })
	case allowlist[key] == configured:
		maskValue(value, mask.Name)
	default:
		maskValue(value, mask.Text)
	}
	return true
}

func maskValue(value pcommon.Value, masked func(string) string) {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		if text := masked(value.Str()); text != value.Str() {
			value.SetStr(text)
		}
	case pcommon.ValueTypeSlice:
		for _, item := range value.Slice().All() {
			maskValue(item, masked)
		}
	case pcommon.ValueTypeMap:
		filterKnown(value.Map(), true)
	}
}
