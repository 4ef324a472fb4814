package match

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// rowPrecision is that of the spend logs' time columns.
	rowPrecision = int64(time.Millisecond)
	// longestRetries is how long after a failed span without ids a failure row is still taken for its call's.
	longestRetries = int64(5 * time.Minute)
)

// joinRows gives spend-log rows to the calls that spans reported, and adds the rest as calls of their own.
func joinRows(calls []*Call, rows []*sighting.Sighting) []*Call {
	if len(rows) == 0 {
		return calls
	}
	var successes, failures []*sighting.Sighting
	for _, row := range rows {
		// A row with output is that of an answer, even if a guardrail then refused it.
		if row.Failed && row.Tokens.Output == 0 {
			failures = append(failures, row)
		} else {
			successes = append(successes, row)
		}
	}
	// What is left of the answers has no failure's links, unless it is one.
	for _, row := range joinFailures(calls, append(joinSuccesses(calls, successes), failures...)) {
		call := &Call{Report: row, end: row.End}
		call.addID(row.ResponseID)
		calls = append(calls, call)
	}
	return calls
}

// rowKey is a text that a row shares with its call, in the slot of time where the call ended.
type rowKey struct {
	id, team, model string
	slot            int64
}

// joinSuccesses pairs rows and calls one to one, and returns the rows that are left.
// Only the ends compare: a row starts with the last attempt, and a root span before the first.
func joinSuccesses(calls []*Call, rows []*sighting.Sighting) []*sighting.Sighting {
	byID, byCaller := make(map[rowKey][]*Call), make(map[rowKey][]*Call)
	for _, call := range calls {
		if call.failed() {
			continue
		}
		for _, id := range append(slices.Clip(call.ids), call.Report.CallID) {
			if id != "" {
				key := rowKey{id: id, slot: call.end / Near}
				byID[key] = append(byID[key], call)
			}
		}
		key := rowKey{team: call.Report.Caller.Team, model: call.servedModel(), slot: call.end / sameEnd}
		byCaller[key] = append(byCaller[key], call)
	}
	rows = pairRows(rows, func(row *sighting.Sighting) []*Call {
		fits := slices.Concat(around(byID, rowKey{id: row.ResponseID, slot: row.End / Near}), around(byID, rowKey{id: row.CallID, slot: row.End / Near}))
		return slices.DeleteFunc(fits, func(c *Call) bool { return !c.ranWith(row) })
	})
	return pairRows(rows, func(row *sighting.Sighting) []*Call {
		fits := around(byCaller, rowKey{team: row.Caller.Team, model: row.Model, slot: row.End / sameEnd})
		return slices.DeleteFunc(fits, func(c *Call) bool { return !c.ranWith(row) || !c.looksLike(row) })
	})
}

// around returns the calls in the key's slot and in its neighbours.
func around(index map[rowKey][]*Call, key rowKey) []*Call {
	before, after := key, key
	before.slot--
	after.slot++
	return slices.Concat(index[before], index[key], index[after])
}

// pairRows gives each call at most one row, nearest ends first, and returns the rows that are left.
func pairRows(rows []*sighting.Sighting, candidates func(*sighting.Sighting) []*Call) []*sighting.Sighting {
	type pair struct {
		row  *sighting.Sighting
		call *Call
	}
	var pairs []pair
	for _, row := range rows {
		for _, call := range candidates(row) {
			pairs = append(pairs, pair{row, call})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int {
		return cmp.Compare(distance(a.row.End, a.call.end), distance(b.row.End, b.call.end))
	})
	taken := make(map[*sighting.Sighting]bool, len(pairs))
	for _, p := range pairs {
		if !taken[p.row] && p.call.row == nil {
			taken[p.row], p.call.row = true, p.row
			p.call.Twins = append(p.call.Twins, p.row)
			p.call.addID(p.row.ResponseID)
		}
	}
	return slices.DeleteFunc(rows, func(row *sighting.Sighting) bool { return taken[row] })
}

// ranWith reports whether the row can be this call's by time and team. Cache hits and reused ids fail here.
func (c *Call) ranWith(row *sighting.Sighting) bool {
	return row.Start <= c.end+rowPrecision && row.End >= c.Report.Start-rowPrecision && distance(row.End, c.end) <= Near &&
		!conflict(row.Caller.Team, c.Report.Caller.Team)
}

// looksLike reports whether a row that shares no id with the call is its row all the same.
func (c *Call) looksLike(row *sighting.Sighting) bool {
	tokens := c.gatewayTokens()
	return distance(row.End, c.end) <= sameEnd && !conflict(row.CallID, c.Report.CallID) &&
		(!isEnginesID(row.ResponseID) || !c.holdsEngineID()) &&
		(tokens.Total() == 0 || (tokens.Input == row.Tokens.Input && tokens.Output == row.Tokens.Output))
}

func conflict(a, b string) bool { return a != "" && b != "" && a != b }

// servedModel is the model of the last attempt. After a fallback the call's span names the first.
func (c *Call) servedModel() string {
	if last := c.lastAttempt(); last != nil {
		return cmp.Or(last.Model, c.Report.Model)
	}
	return c.Report.Model
}

// failureLink is a key that a failed span shares with its row, and how long after the span the row can come.
type failureLink struct {
	key   Key
	delay int64
}

// failureLinks returns the links of a failed span or row. The span ends at the first failure and the row is
// written at the last. langfuse_otel leaves out the call id, and a retry can change the model or the error.
func failureLinks(s *sighting.Sighting) []failureLink {
	if !s.Failed {
		return nil
	}
	var links []failureLink
	if id := cmp.Or(s.CallID, s.ResponseID); id != "" {
		links = append(links, failureLink{idKey(saltFailedCall, id), longestCall})
	}
	if s.IsRow() || len(links) == 0 {
		team := idKey(saltFailedTeam, s.Caller.Team)
		links = append(links, failureLink{31*team + idKey(0, s.Model), longestRetries})
		if s.ErrorType != "" {
			links = append(links, failureLink{37*team + idKey(0, s.ErrorType), longestRetries})
		}
	}
	return links
}

// joinFailures returns the failure rows that no failed span accounts for. A span can account for
// several: pairing them one to one would let a lost span change calls that lie any distance away.
func joinFailures(calls []*Call, rows []*sighting.Sighting) []*sighting.Sighting {
	type failure struct {
		end  int64
		call *Call
	}
	byLink := make(map[Key][]failure)
	for _, call := range calls {
		for _, report := range call.reports() {
			for _, link := range failureLinks(report) {
				byLink[link.key] = append(byLink[link.key], failure{report.End, call})
			}
		}
	}
	for _, failures := range byLink {
		slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(a.end, b.end) })
	}
	return slices.DeleteFunc(rows, func(row *sighting.Sighting) bool {
		for _, link := range failureLinks(row) {
			failures := byLink[link.key]
			latest := sort.Search(len(failures), func(i int) bool { return failures[i].end > row.End+endSlack }) - 1
			if latest >= 0 && failures[latest].end >= row.End-link.delay {
				call := failures[latest].call
				call.echoes = append(call.echoes, row)
				return true
			}
		}
		return false
	})
}

// appendFailureWants asks for the rows of the call's failed spans, or for the spans of its failure row.
func (c *Call) appendFailureWants(wants []Want) []Want {
	if !c.Report.Failed && len(c.Twins) == 0 {
		return wants
	}
	for _, report := range c.reports() {
		for _, link := range failureLinks(report) {
			if report.IsRow() {
				wants = append(wants, between(link.key, report.End-link.delay, report.End+endSlack))
			} else {
				wants = append(wants, between(link.key^saltRow, report.End-endSlack, report.End+link.delay))
			}
		}
	}
	return wants
}

// appendFailureKeys keeps rows and spans under different keys, so that a failure never fetches others of its own kind.
func appendFailureKeys(keys []Key, s *sighting.Sighting) []Key {
	for _, link := range failureLinks(s) {
		if s.IsRow() {
			link.key ^= saltRow
		}
		keys = append(keys, link.key)
	}
	return keys
}

// reports returns the call's report and its twins.
func (c *Call) reports() []*sighting.Sighting {
	return append([]*sighting.Sighting{c.Report}, c.Twins...)
}

// labelledHit reports whether LiteLLM marked the call as a cache hit. langfuse_otel's spans do not say, but the row does.
func (c *Call) labelledHit() bool { return c.Report.CacheHit || (c.row != nil && c.row.CacheHit) }
