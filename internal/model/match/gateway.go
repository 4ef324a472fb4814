package match

import (
	"fmt"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// sameEnd is how exactly two callbacks agree on the end of a call.
const sameEnd = int64(20 * time.Millisecond)

// assemble makes a call of each report and gives it its children.
func assemble(reports, children []*sighting.Sighting) (calls []*Call, orphans []*sighting.Sighting) {
	byRef := make(map[sighting.Ref]*Call, len(reports))
	calls = make([]*Call, len(reports))
	for i, report := range reports {
		calls[i] = &Call{Report: report}
		calls[i].addID(report.ResponseID)
		if !report.Span.IsEmpty() {
			byRef[report.Ref] = calls[i]
		}
	}
	for _, child := range children {
		call := byRef[child.ParentRef()]
		if call == nil || child.End < call.Report.Start-Near || child.End > call.Report.End+longestCall {
			orphans = append(orphans, child)
			continue
		}
		call.Children = append(call.Children, child)
		call.addID(child.ResponseID)
	}
	for _, call := range calls {
		call.setEnd()
	}
	return calls, orphans
}

func (c *Call) addID(id string) {
	if id != "" && !slices.Contains(c.ids, id) {
		c.ids = append(c.ids, id)
		c.addID(unwrap(id))
	}
}

// lastAttempt returns the child that shows when the provider answered. LiteLLM
// ends a retried call's span at its first failure, and writes these children
// only on success. Without message logging there is only the note.
func (c *Call) lastAttempt() *sighting.Sighting {
	var raw, note *sighting.Sighting
	for _, child := range c.Children {
		switch {
		case child.Failed:
		case child.Role == attr.RoleRaw && (raw == nil || child.End > raw.End):
			raw = child
		case child.Role == attr.RoleNote && child.ResponseID != "" && c.Report.Failed:
			note = child
		}
	}
	if raw != nil {
		return raw
	}
	return note
}

// recovered reports whether a later attempt succeeded after the call's span had failed.
func (c *Call) recovered() bool { return c.Report.Failed && c.end > c.Report.End }

func (c *Call) failed() bool { return c.Report.Failed && !c.recovered() }

// mergeTwins folds second reports of a call into the first. The calls are sorted by start.
func mergeTwins(calls []*Call) []*Call {
	// With one callback and no two calls that start together, as is usual, neither index is ever filled.
	severalSources := slices.ContainsFunc(calls, func(c *Call) bool { return c.Report.Source != calls[0].Report.Source })
	starts, ends := make(startIndex), make(endIndex)
	merged := make([]*Call, 0, len(calls))
	for i, call := range calls {
		start := call.Report.Start
		sharesStart := (i > 0 && calls[i-1].Report.Start == start) || (i+1 < len(calls) && calls[i+1].Report.Start == start)
		var twin *Call
		if sharesStart {
			twin = starts.twinOf(call)
		}
		if twin == nil && severalSources {
			twin = ends.twinOf(call)
		}
		if twin != nil {
			twin.absorb(call)
			continue
		}
		if merged = append(merged, call); sharesStart {
			starts.add(call)
		}
		if severalSources {
			ends.add(call)
		}
	}
	return merged
}

// startKey has the id so that a burst with one start time stays linear. With anyID it lists calls whatever their id.
type startKey struct {
	start           int64
	model, team, id string
	anyID           bool
}

type startIndex map[startKey][]*Call

func startKeyOf(c *Call, id string, anyID bool) startKey {
	switch {
	case !mayBeMadeUp(id): // otherwise each report of the call has another
	case !c.Report.Parent.IsEmpty():
		id = c.Report.Trace.String() + c.Report.Parent.String()
	case c.Report.Messages:
		id = fmt.Sprint(c.Report.End, c.Report.Tokens)
	}
	return startKey{c.Report.Start, c.Report.Model, c.Report.Caller.Team, id, anyID}
}

func (index startIndex) add(c *Call) {
	for _, key := range [...]startKey{startKeyOf(c, c.Report.ResponseID, false), startKeyOf(c, "", true)} {
		index[key] = append(index[key], c)
	}
}

func (index startIndex) twinOf(c *Call) *Call {
	if c.Report.ResponseID == "" {
		return find(index[startKeyOf(c, "", true)], c.startsWith)
	}
	if twin := find(index[startKeyOf(c, c.Report.ResponseID, false)], c.startsWith); twin != nil {
		return twin
	}
	return find(index[startKeyOf(c, "", false)], c.startsWith)
}

type endKey struct {
	id   string
	slot int64
}

type endIndex map[endKey][]*Call

func (index endIndex) add(c *Call) {
	for _, id := range c.ids {
		key := endKey{id, c.end / Near}
		index[key] = append(index[key], c)
	}
}

func (index endIndex) twinOf(c *Call) *Call {
	for _, id := range c.ids {
		for slot := (c.end - sameEnd) / Near; slot <= (c.end+sameEnd)/Near; slot++ {
			if twin := find(index[endKey{id, slot}], c.endsWith); twin != nil {
				return twin
			}
		}
	}
	return nil
}

func find(calls []*Call, fits func(*Call) bool) *Call {
	if i := slices.IndexFunc(calls, fits); i >= 0 {
		return calls[i]
	}
	return nil
}

// startsWith reports whether other, which has the same start, model and team, is the same call.
func (c *Call) startsWith(other *Call) bool {
	if c.Report.CallID != "" && other.Report.CallID != "" && c.Report.CallID != other.Report.CallID {
		return false
	}
	sharesID := slices.ContainsFunc(c.ids, func(id string) bool { return slices.Contains(other.ids, id) })
	return (sharesID || !c.holdsEngineID() || !other.holdsEngineID()) && distance(c.Report.End, other.Report.End) <= Near
}

// endsWith reports whether other, which shares a response id, is another callback's report of this
// call. Their starts differ when one is the proxy's root span and the other is not.
func (c *Call) endsWith(other *Call) bool {
	sameSource := func(s *sighting.Sighting) bool { return s.Source == c.Report.Source }
	return !sameSource(other.Report) && !slices.ContainsFunc(other.Twins, sameSource) &&
		c.Report.Caller.Team == other.Report.Caller.Team && distance(c.end, other.end) <= sameEnd
}

func (c *Call) absorb(twin *Call) {
	second := twin.Report
	if rank(second.Source) < rank(c.Report.Source) {
		c.Report, second = second, c.Report
	}
	c.Twins = append(c.Twins, second)
	c.Children = append(c.Children, twin.Children...)
	for _, id := range twin.ids {
		c.addID(id)
	}
	c.setEnd()
}

// setEnd goes by the report, and by the last attempt if that ended later.
func (c *Call) setEnd() {
	c.end = c.Report.End
	if last := c.lastAttempt(); last != nil {
		c.end = max(c.end, last.End)
	}
}

// rank orders the sources by which report of a call survives.
func rank(source sighting.Source) int {
	switch source {
	case sighting.SourceOTel:
		return 0
	case sighting.SourceOTelV2:
		return 1
	case sighting.SourceLangfuseOTel:
		return 2
	case sighting.SourceLangfuse:
		return 3
	default:
		return 4
	}
}

// holdsEngineID reports whether the call knows its engine's id. LiteLLM also
// hands out ids of its own, for failures, embeddings and the Responses API.
func (c *Call) holdsEngineID() bool {
	return slices.ContainsFunc(c.ids, isEnginesID) ||
		slices.ContainsFunc(c.Children, func(child *sighting.Sighting) bool { return child.ResponseID != "" })
}
