package langfuseexporter

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"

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
	// deployment is the environment of a gateway or an engine.
	deployment string
	// defaults is set where the key's owner may stand in for the user.
	defaults bool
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
		{attr.Environment, &l.environment},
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
	l.keyOwner, l.deployment = cmp.Or(l.keyOwner, other.keyOwner), cmp.Or(l.deployment, sighting.Clip(other.deployment))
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

func (l *labels) userOf(own *labels) string {
	if !l.defaults {
		return l.user
	}
	return cmp.Or(l.user, own.keyOwner, l.keyOwner)
}

// stamp writes the labels that a span lacks.
func (l labels) stamp(m *member) {
	attrs, own := m.span.Attributes(), &m.own
	l.user = l.userOf(own)
	if own.deployment == "" {
		l.environment = cmp.Or(l.environment, l.deployment)
	}
	theirs := own.shared()
	for i, field := range l.shared() {
		if *theirs[i].value == "" {
			attr.PutStr(attrs, field.key, *field.value)
		}
	}
	if len(own.tags) == 0 {
		attr.PutStrings(attrs, attr.Tags, l.tags)
	}
	put := func(name, value string, overrides bool) {
		if _, set := own.metadata[name]; overrides || !set {
			attr.PutStr(attrs, traceMetadata+name, value)
		}
	}
	for name, value := range l.metadata {
		put(name, value, false)
	}
	// Last, so that the team that the gateway authenticated beats an application's key of the same name.
	put("team", l.team, m.ours)
	put("team_alias", l.teamAlias, m.ours)
}

// readEnvironment takes a gateway's or an engine's deployment for a default only: a trace is in its application's environment.
func (m *member) readEnvironment(resource pcommon.Resource) {
	if key, value := attr.EnvironmentOf(resource, m.span); key == attr.Environment || !m.ours {
		m.own.environment = value
	} else {
		m.own.deployment = value
	}
}

// rememberedTraces bounds the traces whose labels are at hand for their late spans.
const rememberedTraces = 20_000

// audience is a team's part of a trace. Teams can have separate projects, so one team's labels never go to another's spans.
type audience struct {
	trace pcommon.TraceID
	team  string
}

// sentLabels are those for which a span without its own would get a default.
type sentLabels struct {
	name, user, environment, deployment string
}

// shareLabels fills each span's gaps from the other spans of its trace, and then from those sent earlier.
// Langfuse keeps the last value written, so a default is given only where it cannot replace anything:
// the trace's root is here, and what was sent before is known.
func (t *tree) shareLabels(sent *lru.Cache[audience, sentLabels]) {
	teamless := &labels{metadata: make(map[string]string)}
	byTeam, firstTeam := make(map[string]*labels), ""
	for _, m := range t.members {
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
	if firstTeam == "" {
		byTeam[""] = teamless
	}
	top := t.members[0]
	for team, l := range byTeam {
		l.fill(teamless)
		to := audience{top.span.TraceID(), team}
		before, known := sent.Get(to)
		if !known { // an application's spans have no team until they leave with a call
			before, known = sent.Get(audience{trace: to.trace})
		}
		l.fill(&labels{name: before.name, user: before.user, environment: before.environment, deployment: before.deployment})
		if l.defaults = top.rank() == 0 && (known || !t.continued); l.defaults {
			l.name = cmp.Or(l.name, sighting.Clip(top.span.Name()))
		}
		sent.Add(to, sentLabels{
			name: strings.Clone(l.name), user: strings.Clone(l.userOf(l)),
			environment: strings.Clone(l.environment), deployment: strings.Clone(l.deployment),
		})
	}
	for _, m := range t.members {
		team := firstTeam
		if len(byTeam) > 1 {
			team = cmp.Or(m.nearestTeam(), firstTeam)
		}
		byTeam[team].stamp(m)
	}
}

func (m *member) nearestTeam() string {
	for above := range m.lineage() {
		if above.own.team != "" {
			return above.own.team
		}
	}
	return ""
}
