package langfuseexporter

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// maxSharedMetadata bounds the keys that are copied to every span of a trace.
const maxSharedMetadata = 64

// labels are what Langfuse filters traces by. It stores them per span and inherits nothing.
type labels struct {
	team, teamAlias               string
	user, keyOwner, session, name string
	environment, version, release string
	tags                          []string
	metadata                      map[string]string
}

type labelText struct {
	key   string
	value *string
}

// shared lists the labels that are copied under one attribute name.
func (l *labels) shared() [8]labelText {
	return [...]labelText{
		{attr.Team, &l.team},
		{attr.TeamAlias, &l.teamAlias},
		{attr.EndUser, &l.user},
		{attr.Session, &l.session},
		{attr.TraceName, &l.name},
		{"langfuse.environment", &l.environment},
		{"langfuse.version", &l.version},
		{"langfuse.release", &l.release},
	}
}

func labelsOf(attrs pcommon.Map) labels {
	l := labels{keyOwner: attr.Str(attrs, attr.KeyOwner), metadata: traceMetadataOf(attrs)}
	for _, field := range l.shared() {
		*field.value = firstText(attrs, field.key)
	}
	l.user, l.session = firstText(attrs, userKeys...), firstText(attrs, sessionKeys...)
	for _, key := range tagKeys {
		if value, ok := attrs.Get(key); ok && len(l.tags) == 0 {
			l.tags = sighting.TagsOf(value)
		}
	}
	return l
}

func traceMetadataOf(attrs pcommon.Map) map[string]string {
	metadata := make(map[string]string)
	var object map[string]json.RawMessage
	if text := firstText(attrs, traceMetadataObject); text != "" && json.Unmarshal([]byte(text), &object) == nil {
		for name, raw := range object {
			value := string(raw)
			_ = json.Unmarshal(raw, &value) // anything but a string stays JSON
			metadata[name] = value
		}
	}
	for key, value := range attrs.All() {
		if name, ok := strings.CutPrefix(key, traceMetadata); ok {
			metadata[name] = value.AsString()
		}
	}
	return metadata
}

// fill takes from other what l lacks, within limits: each label is repeated on every span.
func (l *labels) fill(other *labels) {
	theirs := other.shared()
	for i, field := range l.shared() {
		if *field.value == "" {
			*field.value = sighting.Clip(*theirs[i].value)
		}
	}
	l.keyOwner = cmp.Or(l.keyOwner, other.keyOwner)
	if len(l.tags) == 0 {
		l.tags = other.tags
	}
	for _, name := range slices.Sorted(maps.Keys(other.metadata)) {
		value := other.metadata[name]
		if _, known := l.metadata[name]; !known && len(l.metadata) < maxSharedMetadata && len(name)+len(value) <= sighting.MaxText {
			l.metadata[name] = value
		}
	}
}

// stamp writes the labels that a span lacks, given its own.
func (l labels) stamp(attrs pcommon.Map, own *labels) {
	l.user = cmp.Or(l.user, own.keyOwner, l.keyOwner)
	theirs := own.shared()
	for i, field := range l.shared() {
		if *theirs[i].value == "" {
			attr.PutStr(attrs, field.key, *field.value)
		}
	}
	if len(own.tags) == 0 {
		attr.PutStrings(attrs, attr.Tags, l.tags)
	}
	put := func(name, value string) {
		if _, set := own.metadata[name]; !set {
			attr.PutStr(attrs, traceMetadata+name, value)
		}
	}
	for name, value := range l.metadata {
		put(name, value)
	}
	// Last, so that the team that the gateway authenticated beats an application's key of the same name.
	put("team", l.team)
	put("team_alias", l.teamAlias)
}

// member is a span with the labels that it came with.
type member struct {
	span ptrace.Span
	own  labels
	// rank is 0 for a root, 1 for a span whose parent is not in the batch, and 2 for the rest.
	rank int
}

// shareLabels fills each span's gaps from the other spans of its trace.
func shareLabels(spans []placed) {
	traces := make(map[pcommon.TraceID][]*member)
	for _, p := range spans {
		traces[p.span.TraceID()] = append(traces[p.span.TraceID()], &member{span: p.span, own: labelsOf(p.span.Attributes())})
	}
	for _, members := range traces {
		shareWithin(members)
	}
}

func shareWithin(members []*member) {
	byID := make(map[pcommon.SpanID]*member, len(members))
	for _, m := range members {
		byID[m.span.SpanID()] = m
	}
	for _, m := range members {
		if byID[m.span.ParentSpanID()] != nil {
			m.rank = 2
		} else if !m.span.ParentSpanID().IsEmpty() {
			m.rank = 1
		}
	}
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.span.StartTimestamp(), b.span.StartTimestamp()))
	})

	// Teams can have separate projects, so one team's labels never go to another's spans.
	teamless := &labels{metadata: make(map[string]string)}
	byTeam, firstTeam := make(map[string]*labels), ""
	for _, m := range members {
		if m.own.team == "" {
			teamless.fill(&m.own)
			continue
		}
		if byTeam[m.own.team] == nil {
			byTeam[m.own.team] = &labels{team: m.own.team, metadata: make(map[string]string)}
		}
		byTeam[m.own.team].fill(&m.own)
		firstTeam = cmp.Or(firstTeam, m.own.team)
	}
	teamless.name = cmp.Or(teamless.name, sighting.Clip(defaultName(members)))
	for _, l := range byTeam {
		l.fill(teamless)
	}
	for _, m := range members {
		team := firstTeam
		if len(byTeam) > 1 {
			team = cmp.Or(m.nearestTeam(byID), firstTeam)
		}
		cmp.Or(byTeam[team], teamless).stamp(m.span.Attributes(), &m.own)
	}
}

// nearestTeam gives up at a fixed depth, because parent ids can form a loop.
func (m *member) nearestTeam(byID map[pcommon.SpanID]*member) string {
	for depth := 0; m != nil && depth < 64; depth++ {
		if m.own.team != "" {
			return m.own.team
		}
		m = byID[m.span.ParentSpanID()]
	}
	return ""
}

// defaultName is the name of the topmost span. Langfuse shows the name that it got last,
// so stragglers of a trace that was sent earlier give none.
func defaultName(members []*member) string {
	top := members[0]
	if top.rank > 0 && attr.Bool(top.span.Attributes(), attr.TraceContinued) &&
		!slices.ContainsFunc(members, func(m *member) bool { return isGeneration(m.span) }) {
		return ""
	}
	return top.span.Name()
}
