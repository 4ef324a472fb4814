package correlateprocessor

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// dueCall is a call whose held spans are about to be released.
type dueCall struct {
	*releasedCall
	request    *match.Request
	keys       []match.Key
	unfinished bool
	// usageSpan is the span that carries the call's usage and facts. It is nil when only duplicates are left.
	usageSpan *heldSpan
	owns      bool
}

// spanRelease is a span with all that is needed to rewrite it.
type spanRelease struct {
	span *heldSpan
	// call is the release that the span belongs to, and nil for spans without a call.
	call *releasedCall
	// due is set for the spans that have a sighting of that call.
	due *dueCall
	// duplicate is set for a second report and its raw span, which are not exported.
	duplicate bool
	// moves is set for spans that go to the call's trace, and under its lead span unless keepsParent is set too.
	moves, keepsParent bool
	// around is set for the spans above a gateway call.
	around bool
}

// traceRelease is what is released of one trace.
type traceRelease struct {
	trace     pcommon.TraceID
	spans     []spanRelease
	calls     []*dueCall
	continued bool
}

// planner decides what one sweep releases. It releases nothing itself.
type planner struct {
	config   *Config
	now      time.Time
	held     *held
	recall   *recall
	seen     *seenSet
	releases map[pcommon.TraceID]*traceRelease
	// anchors lead from a trace's spans to the calls that they hang from or above.
	anchors map[*heldTrace][]anchor
	// auxiliary has the traces with routers' spans or engines' stages whose engine spans are leaving.
	auxiliary map[*heldTrace]*auxiliaryTree

	tree    spanTree
	encoded []byte
}

// anchor is a span id that belongs to a call.
type anchor struct {
	span pcommon.SpanID
	call *releasedCall
	// dropped is set for a second report, whose children need another parent.
	dropped bool
}

func (c *correlator) plan(now time.Time) ([]*traceRelease, error) {
	p := &planner{
		config: c.config, now: now, held: c.held, recall: c.memory.recall(), seen: &c.seen,
		releases: make(map[pcommon.TraceID]*traceRelease), anchors: make(map[*heldTrace][]anchor), auxiliary: make(map[*heldTrace]*auxiliaryTree),
	}
	if err := p.planCalls(); err != nil {
		return nil, err
	}
	for _, trace := range c.held.traces {
		if trace.early || !now.Before(trace.revisit) || len(p.anchors[trace]) > 0 || p.auxiliary[trace] != nil {
			p.planAuxiliary(trace)
			p.planRest(trace)
		}
	}
	if err := p.recall.failure; err != nil {
		c.logger.Warn("Could not read a released call from the log: its late spans leave without it", zap.Error(err))
	}
	releases := make([]*traceRelease, 0, len(p.releases))
	for _, release := range p.releases {
		releases = append(releases, release)
	}
	slices.SortFunc(releases, func(a, b *traceRelease) int { return a.spans[0].span.arrived.Compare(b.spans[0].span.arrived) })
	pieces := make([]*traceRelease, 0, len(releases))
	for _, release := range releases {
		pieces = append(pieces, release.pieces()...)
	}
	return pieces, nil
}

func (p *planner) waited(span *heldSpan, d time.Duration) bool { return p.now.Sub(span.arrived) >= d }

// overdue reports whether the span must go whatever it is waiting for.
func (p *planner) overdue(span *heldSpan) bool {
	return span.trace.early || p.waited(span, p.config.MaxCallDuration)
}

func (p *planner) planCalls() error {
	if err := p.rouse(); err != nil {
		return err
	}
	isRipe := func(span *heldSpan) bool { return span.trace.early || p.waited(span, p.config.Grace) }
	if !slices.ContainsFunc(p.held.sighted, isRipe) {
		return nil
	}
	atHand, awake := make([]*sighting.Sighting, len(p.held.sighted)), make(map[*sighting.Sighting]*heldSpan, len(p.held.sighted))
	for i, span := range p.held.sighted {
		atHand[i], awake[span.sighting] = span.sighting, span
	}
	ripe := func(s *sighting.Sighting) bool { span := awake[s]; return span != nil && isRipe(span) }
	result, err := match.Search{Matters: ripe, Fresh: ripe, Find: match.AllAtOnce(p.recall.find)}.Gather(atHand)
	if err != nil {
		return err
	}
	for _, call := range result.Calls {
		spans, earlier := p.partsOf(call, awake)
		if len(spans) == 0 {
			continue
		}
		due := slices.MaxFunc(spans, byArrival).arrived.Add(p.config.Grace)
		if !p.now.Before(due) || slices.ContainsFunc(spans, p.overdue) {
			p.planCall(call, spans, earlier)
		} else if call.IsPaired() {
			overdue := slices.MinFunc(spans, byArrival).arrived.Add(p.config.MaxCallDuration)
			p.rest(spans, slices.MinFunc([]time.Time{due, overdue}, time.Time.Compare))
		}
	}
	return nil
}

func byArrival(a, b *heldSpan) int { return a.arrived.Compare(b.arrived) }

// partsOf returns the call's held spans and its earlier releases.
func (p *planner) partsOf(call *match.Call, held map[*sighting.Sighting]*heldSpan) (spans []*heldSpan, earlier []*releasedCall) {
	sightings := call.Sightings()
	spans = make([]*heldSpan, 0, len(sightings))
	for _, s := range sightings {
		if span := held[s]; span != nil {
			spans = append(spans, span)
		} else if origin := p.recall.origin[s]; origin != nil && !slices.Contains(earlier, origin) {
			earlier = append(earlier, origin)
		}
	}
	return spans, earlier
}

// planCall releases the held spans of a call, parts of which may have left earlier.
func (p *planner) planCall(call *match.Call, spans []*heldSpan, earlier []*releasedCall) {
	request := call.Request()
	lead := spans[0].sighting
	if call.Report != nil {
		lead = call.Report
	}
	due := &dueCall{request: request, releasedCall: &releasedCall{
		Lead: lead.Ref, Parent: lead.Parent, Reported: call.Report != nil, Caller: request.Caller,
	}}
	// The report that left first stays the call's span, even if a better one follows.
	for _, before := range earlier {
		if before.Reported {
			due.Lead, due.Parent = before.Lead, before.Parent
			due.EnvironmentKey, due.Environment = before.EnvironmentKey, before.Environment
			due.Caller.Fill(&before.Caller)
		}
	}
	sightings := make([]*sighting.Sighting, len(spans))
	for i, span := range spans {
		sightings[i] = span.sighting
		out := spanRelease{span: span, call: due.releasedCall, due: due}
		switch span.role() {
		case attr.RoleEngine:
			out.moves = due.Reported || span.sighting.Trace != due.Lead.Trace
			out.keepsParent = p.claimAuxiliary(span, due.releasedCall)
		case attr.RoleCall:
			out.duplicate = span.sighting.Ref != due.Lead || (span.sighting != call.Report && call.Report.Ref == due.Lead)
			p.anchors[span.trace] = append(p.anchors[span.trace], anchor{span.id, due.releasedCall, span.sighting.Ref != due.Lead})
		default:
			out.duplicate = span.sighting.ParentRef() != due.Lead
		}
		if !out.duplicate && isBetterUsageSpan(span, due.usageSpan, due.Lead) {
			due.usageSpan = span
		}
		p.add(due.Lead.Trace, out)
	}
	if trace := p.held.traces[due.Lead.Trace]; trace != nil {
		p.anchors[trace] = append(p.anchors[trace], anchorsOf(due.releasedCall)...)
	}
	due.batch, due.keys, due.unfinished = p.encode(spans), keysOf(due.Lead.Trace, sightings, call), call.IsUnfinished()
	due.claimUsage(earlier)
	release := p.releases[due.Lead.Trace]
	release.calls = append(release.calls, due)
}

// isBetterUsageSpan prefers the lead span, then an engine span, then the raw span.
func isBetterUsageSpan(span, current *heldSpan, lead sighting.Ref) bool {
	rank := func(s *heldSpan) int {
		if s.sighting.Ref == lead {
			return -1
		}
		return slices.Index([]attr.Role{attr.RoleEngine, attr.RoleRaw, attr.RoleNote}, s.role())
	}
	return current == nil || rank(span) < rank(current)
}

// claimUsage gives the usage span the call's usage, less what engine spans took
// with them when they left alone. Langfuse cannot correct what it has been sent,
// so once the call itself has carried usage no later span adds to it.
func (d *dueCall) claimUsage(earlier []*releasedCall) {
	if d.usageSpan == nil || (!d.Reported && d.request.Rule == match.Ambiguous) {
		return
	}
	rest := d.request.Tokens
	for _, before := range earlier {
		if before.Reported && before.Carried.Total() > 0 {
			return
		}
		rest.Add(before.Carried, -1)
	}
	rest.Input, rest.Output = max(0, rest.Input), max(0, rest.Output)
	rest.Cached, rest.Reasoning = max(0, min(rest.Cached, rest.Input)), max(0, min(rest.Reasoning, rest.Output))
	d.Carried = rest
	d.owns = rest.Total() > 0 || (d.request.Usage == match.UsageNone && d.usageSpan.role() == attr.RoleCall)
}

func anchorsOf(call *releasedCall) []anchor {
	return []anchor{{span: call.Lead.Span, call: call}, {span: call.Parent, call: call}}
}

// add puts a span into the release of a trace.
func (p *planner) add(trace pcommon.TraceID, out spanRelease) {
	to := p.releases[trace]
	if to == nil {
		to = &traceRelease{trace: trace, spans: make([]spanRelease, 0, usualSpans), continued: len(p.recall.latestOf(trace, 1)) > 0}
		p.releases[trace] = to
	}
	to.spans, out.span.stage = append(to.spans, out), stagePlanned
}
