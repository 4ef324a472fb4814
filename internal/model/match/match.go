// Package match turns sightings into calls. The ledger and llm_correlate both
// use it, so the bill and the traces cannot disagree. docs/matching.md has the rules.
package match

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// The distances over which sightings can belong together.
const (
	// endSlack is how far the ends of a call and its engine span lie apart when no id joins them.
	endSlack = int64(250 * time.Millisecond)
	// Near bounds the relations that rest on time rather than on a key: second reports and token matches.
	Near = int64(2 * time.Second)
	// clockSkew is how far an engine's clock may be off for its ids to still match.
	clockSkew = int64(5 * time.Minute)
	// longestCall is LiteLLM's default request timeout of 6,000 s, rounded up.
	longestCall = int64(2 * time.Hour)
	// cacheLifetime is how long after the first answer a quick repeat counts as a cache hit.
	cacheLifetime = int64(24 * time.Hour)
	// quickCall is quick enough to have come from a cache.
	quickCall = int64(100 * time.Millisecond)
)

// Rule is the way in which engine spans were matched to their call.
type Rule string

// The rules, in the order in which they are tried, and the two ways to stay unmatched.
const (
	ByResponseID Rule = "response_id"
	ByTrace      Rule = "trace"
	ByTokens     Rule = "tokens"
	Ambiguous    Rule = "ambiguous"
	Alone        Rule = "alone"
)

// Call is the sightings of one model call.
type Call struct {
	// Report is the gateway's call span, or its spend-log row when there is no span. It is nil for engine spans that stand alone.
	Report *sighting.Sighting
	// Twins are further reports of the same call.
	Twins []*sighting.Sighting
	// Children are the raw and note spans of Report and Twins.
	Children []*sighting.Sighting
	Engines  []*sighting.Sighting
	// Rule is empty for a gateway call without engine spans.
	Rule Rule

	end int64
	ids []string
	// row is the one of Twins that came from the spend logs.
	row *sighting.Sighting
	// echoes are failure rows that this call accounts for. They add nothing to its request.
	echoes []*sighting.Sighting
	// repeat is set when an engine served this call's id to an earlier call.
	repeat bool
	// suspect is an engine span that may have served this call or another one.
	suspect *sighting.Sighting
}

// End is when the call ended, in Unix nanoseconds.
func (c *Call) End() int64 { return c.end }

// Sightings returns every sighting of the call.
func (c *Call) Sightings() []*sighting.Sighting {
	all := make([]*sighting.Sighting, 0, 1+len(c.Twins)+len(c.Children)+len(c.Engines))
	if c.Report != nil {
		all = append(all, c.Report)
	}
	return append(append(append(all, c.Twins...), c.Children...), c.Engines...)
}

// Result is what Resolve made of a set of sightings.
type Result struct {
	Calls []*Call
	// Orphans are raw and note spans whose call span is missing.
	Orphans []*sighting.Sighting
}

// Resolve groups sightings into calls. The result does not depend on their
// order or on repeats, and the sightings are not changed.
func Resolve(sightings []*sighting.Sighting) Result {
	var reports, rows, children, engines []*sighting.Sighting
	for _, s := range distinct(sightings) {
		switch s.Role {
		case attr.RoleCall:
			if s.IsRow() {
				rows = append(rows, s)
			} else {
				reports = append(reports, s)
			}
		case attr.RoleRaw, attr.RoleNote:
			children = append(children, s)
		case attr.RoleEngine:
			engines = append(engines, s)
		}
	}
	calls, orphans := assemble(reports, children)
	calls = joinRows(mergeTwins(calls), rows)
	return Result{Calls: append(calls, matchEngines(calls, engines)...), Orphans: orphans}
}

// distinct sorts by start time and drops repeats.
func distinct(sightings []*sighting.Sighting) []*sighting.Sighting {
	// Sorting the times beside the pointers saves a cache miss for each comparison.
	type entry struct {
		start    int64
		sighting *sighting.Sighting
	}
	entries := make([]entry, len(sightings))
	for i, s := range sightings {
		entries[i] = entry{s.Start, s}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return compareAtOneStart(a.sighting, b.sighting)
	})
	sorted := make([]*sighting.Sighting, 0, len(entries))
	for i, e := range entries {
		if i == 0 || e.start != entries[i-1].start || e.sighting.ID != entries[i-1].sighting.ID {
			sorted = append(sorted, e.sighting)
		}
	}
	return sorted
}

func compareAtOneStart(a, b *sighting.Sighting) int {
	if a.ID != b.ID {
		return cmp.Or(cmp.Compare(a.End, b.End), bytes.Compare(a.Trace[:], b.Trace[:]), bytes.Compare(a.Span[:], b.Span[:]))
	}
	// Two collectors with different settings can describe one span differently. The fuller description wins.
	first, second := sighting.Append(nil, a), sighting.Append(nil, b)
	return cmp.Or(cmp.Compare(len(second), len(first)), bytes.Compare(second, first))
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
