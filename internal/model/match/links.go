package match

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Key is a hash under which a sighting can be found. The ledger stores keys, so they must not change.
type Key uint64

// Each kind of key has its own constant, so that equal hashes of different kinds do not meet.
const (
	saltCallSpan Key = 0x9e3779b97f4a7c15
	saltChild    Key = 0xbf58476d1ce4e5b9
	saltCallID   Key = 0x94d049bb133111eb
	saltEngineID Key = 0xd6e8feb86659fd93
	saltCallIn   Key = 0xa0761d6478bd642f
	saltEngineIn Key = 0xe7037ed1a0b428db
	saltStart    Key = 0x8ebc6af09c88c6e3
	saltCallEnd  Key = 0x589965cc75374cc3
	saltLoneEnd  Key = 0x1d8e4e27c47d124f

	saltFailedCall Key = 0x2d358dccaa6c78a5
	saltFailedTeam Key = 0x8bb84b93962eacc9
	saltRow        Key = 0x4b33a62ed433d4a3
)

func idKey(salt Key, id string) Key { return salt ^ Key(xxhash.Sum64String(id)) }

func traceKey(salt Key, trace pcommon.TraceID) Key { return salt ^ Key(xxhash.Sum64(trace[:])) }

func refKey(salt Key, ref sighting.Ref) Key {
	return traceKey(salt, ref.Trace) + 31*Key(xxhash.Sum64(ref.Span[:]))
}

// AppendKeys appends the keys under which others look for the sighting.
func AppendKeys(keys []Key, s *sighting.Sighting) []Key {
	switch s.Role {
	case attr.RoleEngine:
		for _, id := range parseEngineID(s.ResponseID).candidates(new([3]string)) {
			keys = append(keys, idKey(saltEngineID, id))
		}
		if s.Parent.IsEmpty() { // no trace context reached the engine
			return keys
		}
		return append(keys, traceKey(saltEngineIn, s.Trace))
	case attr.RoleCall:
		if keys = appendFailureKeys(keys, s); !s.IsRow() {
			keys = append(keys, refKey(saltCallSpan, s.Ref), traceKey(saltCallIn, s.Trace))
		}
	default:
		keys = append(keys, refKey(saltChild, s.ParentRef()))
	}
	if s.ResponseID != "" {
		keys = append(keys, idKey(saltCallID, s.ResponseID))
	}
	return keys
}

// AppendNearKeys appends the keys that stand in for closeness in time. Only a
// holder that lacks the sightings within Near of those it resolves needs them.
func (c *Call) AppendNearKeys(keys []Key) []Key {
	switch {
	case c.Report == nil:
		return append(keys, saltLoneEnd^Key(c.end/Near))
	case len(c.Engines) == 0:
		keys = append(keys, saltCallEnd^Key(c.end/Near))
	}
	return append(keys, saltStart^Key(c.Report.Start))
}

func (c *Call) appendNearWants(wants []Want) []Want {
	near := func(key Key) { wants = append(wants, Want{key, c.end - Near, c.end + Near}) }
	salt := saltCallEnd
	if c.Report != nil {
		salt = saltLoneEnd
		near(saltStart ^ Key(c.Report.Start))
		for _, id := range c.ids {
			near(idKey(saltCallID, id))
		}
	}
	if c.Rule != ByResponseID {
		for slot := (c.end - endSlack) / Near; slot <= (c.end+endSlack)/Near; slot++ {
			near(salt ^ Key(slot))
		}
	}
	return wants
}

// Want asks for the sightings with a key that ended between From and To, both included.
type Want struct {
	Key      Key
	From, To int64
}

// appendWants appends what could change the call if it turned out to exist.
func (c *Call) appendWants(wants []Want) []Want {
	wants = c.appendNearWants(wants)
	if report := c.Report; report != nil {
		if wants = c.appendFailureWants(wants); !report.IsRow() {
			wants = append(wants, Want{refKey(saltChild, report.Ref), report.Start, report.End + longestCall})
		}
		for _, id := range c.ids {
			wants = append(wants, Want{idKey(saltEngineID, id), report.Start - c.lookBack(), c.end + clockSkew})
		}
		if c.Rule != ByResponseID && !report.IsRow() {
			wants = append(wants, Want{traceKey(saltEngineIn, report.Trace), report.Start - endSlack, c.end})
		}
	}
	for _, span := range c.Engines {
		// Other calls with the id may compete for the span, or be cache hits on its answer.
		for _, id := range parseEngineID(span.ResponseID).candidates(new([3]string)) {
			wants = append(wants, Want{idKey(saltCallID, id), span.End - clockSkew, span.End + cacheLifetime + quickCall})
			if c.Report == nil {
				wants = append(wants, Want{idKey(saltEngineID, id), span.Start - endSlack, span.End + longestCall})
			}
		}
		if !span.Parent.IsEmpty() && c.Rule != ByResponseID {
			wants = append(wants, Want{traceKey(saltCallIn, span.Trace), span.End - endSlack, span.End + longestCall})
		}
	}
	return wants
}

// Finder returns the sightings that the wants ask for. It may return more.
type Finder func(wants []Want) ([]*sighting.Sighting, error)

// Gather resolves the sightings at hand, asking find for those that bear on
// them until no more turn up. Only calls for which matters is true, and what
// was found for them, are followed.
func Gather(atHand []*sighting.Sighting, matters func(*sighting.Sighting) bool, find Finder) (Result, error) {
	// A call's longest chain is engine, child, call, children, engines, rival calls.
	const maxRounds = 6
	found := make(map[sighting.ID]bool)
	follow := func(s *sighting.Sighting) bool { return matters(s) || found[s.ID] }
	asked := make(map[Want]bool)
	all := slices.Clip(atHand)
	for round := 0; ; round++ {
		result := Resolve(all)
		if round == maxRounds {
			return result, nil
		}
		wants := result.wants(follow)
		if round > 0 {
			wants = slices.DeleteFunc(wants, func(w Want) bool { return asked[w] })
		}
		more, err := find(wants)
		if err != nil {
			return Result{}, err
		}
		known := len(all)
		for _, s := range more {
			if !found[s.ID] {
				found[s.ID] = true
				all = append(all, s)
			}
		}
		if len(all) == known {
			return result, nil
		}
		for _, w := range wants {
			asked[w] = true
		}
	}
}

func (r Result) wants(follow func(*sighting.Sighting) bool) []Want {
	const usual = 8 // a call with its children and an engine span
	wants := make([]Want, 0, usual*len(r.Calls))
	for _, call := range r.Calls {
		if call.Has(follow) {
			wants = call.appendWants(wants)
		}
	}
	if len(r.Orphans) == 0 {
		return wants
	}
	// After a retry only a child has the id, so an engine span reaches its call through an orphan.
	wanted := make(map[Key]bool, len(r.Orphans))
	for _, orphan := range r.Orphans {
		wanted[idKey(saltCallID, orphan.ResponseID)] = false
	}
	for _, w := range wants {
		if _, isOrphans := wanted[w.Key]; isOrphans {
			wanted[w.Key] = true
		}
	}
	for _, orphan := range r.Orphans {
		if follow(orphan) || wanted[idKey(saltCallID, orphan.ResponseID)] {
			wants = append(wants, Want{refKey(saltCallSpan, orphan.ParentRef()), orphan.End - longestCall, orphan.End + longestCall})
		}
	}
	return wants
}

// Has reports whether any of the call's sightings passes the test.
func (c *Call) Has(test func(*sighting.Sighting) bool) bool {
	return (c.Report != nil && test(c.Report)) ||
		slices.ContainsFunc(c.Engines, test) || slices.ContainsFunc(c.Children, test) || slices.ContainsFunc(c.Twins, test)
}

// Affected returns the calls that the fresh sightings may have changed: their
// own, and those that competed with them for an engine span.
func (r Result) Affected(fresh func(*sighting.Sighting) bool) []*Call {
	var affected, others []*Call
	ids := make(map[string]bool, len(r.Calls))
	traces := make(map[pcommon.TraceID]bool, 2*len(r.Calls))
	slots := make(map[int64]bool)
	for _, call := range r.Calls {
		if !call.Has(fresh) {
			others = append(others, call)
			continue
		}
		affected = append(affected, call)
		for _, echo := range call.echoes { // each may have been a call of its own until now
			affected = append(affected, &Call{Report: echo, end: echo.End})
		}
		slots[call.end/Near] = true
		if call.Report != nil && !call.Report.IsRow() {
			traces[call.Report.Trace] = true
		}
		for _, span := range call.Engines {
			traces[span.Trace], slots[span.End/Near] = true, true
		}
		if len(call.Engines) > 0 {
			for _, id := range call.ids {
				ids[id] = true
			}
		}
	}
	for _, call := range others {
		slot := call.end / Near
		rival := slices.ContainsFunc(call.ids, func(id string) bool { return ids[id] })
		loose := (call.Rule != ByResponseID || call.Has((*sighting.Sighting).IsRow)) &&
			(slots[slot-1] || slots[slot] || slots[slot+1] || call.Has(func(s *sighting.Sighting) bool { return traces[s.Trace] }))
		if rival || loose {
			affected = append(affected, call)
		}
	}
	return affected
}
