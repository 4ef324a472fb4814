package match

import (
	"iter"
	"slices"
	"time"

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

	saltFailedCall   Key = 0x2d358dccaa6c78a5
	saltFailedTeam   Key = 0x8bb84b93962eacc9
	saltParent       Key = 0x7c6a1f3b9d2e4c85
	saltCallTokens   Key = 0xc2b2ae3d27d4eb4f
	saltEngineTokens Key = 0x165667b19e3779f9
	saltRow          Key = 0x4b33a62ed433d4a3
	saltRunning      Key = 0x3c79ac492ba7b653
	saltRunningAmiss Key = 0x6a09e667f3bcc909
	saltUncountedEnd Key = 0x510e527fade682d1
	saltEngineStart  Key = 0x1c69b3f74ac4ae35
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
		if keys = AppendEngineKeys(keys, s); s.Parent.IsEmpty() { // no trace context reached the engine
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
	for _, id := range [...]string{s.ResponseID, unwrap(s.ResponseID)} {
		if id != "" {
			keys = append(keys, idKey(saltCallID, id))
		}
	}
	return keys
}

// AppendIndexedKeys is AppendKeys with those of token counts and times. So many sightings share these that only a finder that heeds a want's times can use them.
func AppendIndexedKeys(keys []Key, s *sighting.Sighting) []Key {
	if s.Role == attr.RoleEngine {
		keys = append(keys, engineTokensKey(s), saltEngineStart^Key(s.Start/slotWidth))
	} else if s.Tokens.Input > 0 && !isEnginesID(s.ResponseID) {
		keys = append(keys, inputKey(saltCallTokens, s.Tokens.Input), countsKey(saltCallTokens, s.Tokens))
	}
	switch {
	case s.Role == attr.RoleEngine || s.Role == attr.RoleGateway || leadsToAllSpans(s.ResponseID):
	case s.Role == attr.RoleCall:
		for slot := range slotsOf(s.Start, s.End) {
			if keys = append(keys, saltRunning^Key(slot)); mayCountAmiss(s) {
				keys = append(keys, saltRunningAmiss^Key(slot))
			}
		}
	case s.Tokens.Total() == 0: // it may be all that shows the end of a retried call
		keys = append(keys, saltUncountedEnd^Key(s.End/Contest))
	}
	return AppendKeys(keys, s)
}

// mayCountAmiss reports whether a call span can have engine spans with other counts than its own, short of a retry.
func mayCountAmiss(s *sighting.Sighting) bool {
	return s.Truncated || s.Messages || (s.Failed && (isInterrupted(s) || s.GatewayCost > 0))
}

// slotWidth is the unit of time in keys.
const slotWidth = int64(10 * time.Second)

// slotsOf yields those in which something ran, by any clock that is up to Near off.
func slotsOf(start, end int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for slot := (max(start, end-longestCall) - Near) / slotWidth; slot <= (end+Near)/slotWidth && yield(slot); {
			slot++
		}
	}
}

func inputKey(salt Key, tokens int64) Key { return salt ^ Key(tokens+1)*0x9fb21c651e98df25 }

func countsKey(salt Key, tokens sighting.Tokens) Key {
	return inputKey(salt, tokens.Input) + Key(tokens.Output+1)*0xff51afd7ed558ccd
}

// hasWholeCounts reports whether an engine span's counts can only be those of a whole call.
func hasWholeCounts(s *sighting.Sighting) bool {
	return !isPart(s) && parseEngineID(s.ResponseID).choiceIndex == noIndex
}

// engineTokensKey has as much of the span's counts as its call can know. The spans of all batches share one, since their calls have only the sum.
func engineTokensKey(s *sighting.Sighting) Key {
	switch {
	case hasWholeCounts(s):
		return countsKey(saltEngineTokens, s.Tokens)
	case isPart(s):
		return saltEngineTokens
	}
	return inputKey(saltEngineTokens, s.Tokens.Input)
}

// AppendEngineKeys appends those of AppendKeys that stand for an engine's id. Every call looks minutes back for them.
func AppendEngineKeys(keys []Key, s *sighting.Sighting) []Key {
	if s.Role == attr.RoleEngine {
		for _, id := range parseEngineID(s.ResponseID).candidates(new([3]string)) {
			keys = append(keys, idKey(saltEngineID, id))
		}
	}
	return keys
}

// AppendLocalKeys appends the further keys under which a sighting is looked for, only from within Near.
func AppendLocalKeys(keys []Key, s *sighting.Sighting) []Key {
	if s.Role != attr.RoleCall {
		return keys
	}
	if s.CallID != "" {
		keys = append(keys, idKey(saltCallID, s.CallID))
	}
	if !s.Parent.IsEmpty() {
		keys = append(keys, refKey(saltParent, s.ParentRef()))
	}
	return append(keys, saltStart^Key(s.Start))
}

// AppendCompanionKeys appends the keys of what usually ends with a sighting: second reports, and its call or engine span.
func AppendCompanionKeys(keys []Key, s *sighting.Sighting) []Key {
	if s.ResponseID != "" {
		keys = append(keys, idKey(saltCallID, s.ResponseID), idKey(saltEngineID, s.ResponseID))
	}
	return append(keys, saltStart^Key(s.Start))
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

// Has reports whether any of the call's sightings passes the test.
func (c *Call) Has(test func(*sighting.Sighting) bool) bool {
	return (c.Report != nil && test(c.Report)) ||
		slices.ContainsFunc(c.Engines, test) || slices.ContainsFunc(c.Children, test) || slices.ContainsFunc(c.Twins, test)
}
