// Package match turns sightings into calls. The ledger and llm_correlate both
// use it, so the bill and the traces cannot disagree. docs/matching.md has the rules.
package match

import (
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// The distances over which sightings can belong together.
const (
	// endSlack is how far the ends of a call and its engine span lie apart when no id joins them.
	endSlack = int64(250 * time.Millisecond)
	// Contest is how far one sighting can change a token match, through the calls and spans that compete in turn.
	Contest = 4 * endSlack
	// Near bounds the relations that rest on time as well as on a key: second reports and spend-log rows.
	Near = int64(2 * time.Second)
	// clockSkew is how far an engine's clock may be off for its ids to still match.
	clockSkew = int64(15 * time.Minute)
	// tokenSkew is the same for token counts, which many more requests share.
	tokenSkew = int64(time.Minute)
	// recentAnswer is how long after the first answer any repeat counts as a cache hit.
	recentAnswer = int64(5 * time.Minute)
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
	// second is set when the call only repeats what another reports: a fetch, or a gateway in front of another.
	second bool
	// notes stand beside or above the call's span, and tell of its caller.
	notes []*sighting.Sighting
	// rank is the call's place among all, which breaks ties.
	rank int
	// firm is set when an id, a trace or equal counts at the same time gave the call engine spans.
	firm bool
	// tie is set when enough engine spans ended with the call and its like, and only the pairing is unknown. It has the sightings of them all.
	tie []*sighting.Sighting
	// sharesID is set when another call has one of its ids, and there are engine spans.
	sharesID bool
	// suspect is an engine span that may have served this call or another one.
	suspect *sighting.Sighting
}

// End is when the call ended, in Unix nanoseconds.
func (c *Call) End() int64 { return c.end }

// Counts reports whether the call is a request of the ledger, and not work that another call has.
func (c *Call) Counts() bool { return !c.second && (c.Report != nil || c.Rule != Ambiguous) }

// IsUnfinished reports whether more of the call is likely to come much later: the retry of a failure, or the call of an engine span.
func (c *Call) IsUnfinished() bool { return c.Report == nil || (c.failed() && len(c.Engines) == 0) }

// Sightings returns every sighting of the call.
func (c *Call) Sightings() []*sighting.Sighting {
	return c.appendSightings(make([]*sighting.Sighting, 0, 1+len(c.Twins)+len(c.Children)+len(c.Engines)))
}

func (c *Call) appendSightings(all []*sighting.Sighting) []*sighting.Sighting {
	if c.Report != nil {
		all = append(all, c.Report)
	}
	return append(append(append(all, c.Twins...), c.Children...), c.Engines...)
}

// Result is what Resolve made of a set of sightings.
type Result struct {
	Calls []*Call
	// Orphans are the spans of requests as a whole, and raw and note spans without a call span above them.
	Orphans []*sighting.Sighting
}

// Sightings returns those that the result was made of.
func (r Result) Sightings() []*sighting.Sighting {
	all := slices.Clone(r.Orphans)
	for _, call := range r.Calls {
		all = append(call.appendSightings(all), call.echoes...)
	}
	return all
}

// Resolve groups sightings into calls. The result does not depend on their
// order or on repeats, and the sightings are not changed.
func Resolve(sightings []*sighting.Sighting) Result {
	sorted := distinct(sightings)
	var rows, roots []*sighting.Sighting
	room := func(share int) []*sighting.Sighting { return make([]*sighting.Sighting, 0, len(sorted)/share+1) }
	reports, children, engines := room(3), room(2), room(3)
	for _, s := range sorted {
		switch s.Role {
		case attr.RoleCall:
			if s.IsRow() {
				rows = append(rows, s)
			} else {
				reports = append(reports, s)
			}
		case attr.RoleRaw, attr.RoleNote:
			children = append(children, s)
		case attr.RoleGateway:
			roots = append(roots, s)
		case attr.RoleEngine:
			engines = append(engines, s)
		}
	}
	calls, orphans := assemble(reports, children)
	calls, orphans = mergeTwins(calls), append(orphans, roots...)
	shareNotes(calls, orphans)
	calls = joinRows(calls, rows)
	calls = append(calls, matchEngines(slices.DeleteFunc(slices.Clone(calls), (*Call).isRead), engines)...)
	markReads(calls)
	markUnanswered(calls)
	return Result{Calls: calls, Orphans: orphans}
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
