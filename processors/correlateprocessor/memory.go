package correlateprocessor

import (
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/seglog"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// callRecord says where an encoded releasedCall is in the log.
type callRecord struct {
	at     seglog.Position
	length uint32
}

// memory indexes the released calls in the log, so that their late spans can still be placed.
// Its lists and byKey have no pointers, so they cost the garbage collector nothing.
type memory struct {
	log   *seglog.Log
	epoch time.Time
	// unwritten has, by number, the encoded calls that the log could not take.
	unwritten map[uint64]string

	// calls are in the order of release, and links in that of their calls.
	calls []rememberedCall
	links []link
	// Both are numbered from 1, and those up to these numbers are gone.
	forgottenCalls, forgottenLinks uint64
	// byKey has the number of the latest link with the key.
	byKey map[match.Key]uint64
	bytes int64
}

type rememberedCall struct {
	callRecord
	// released counts from the epoch.
	released time.Duration
}

// link ties a key to a call, and to the link that had the key before.
type link struct {
	key           match.Key
	call, earlier uint64
}

// What a call and each of its keys take in memory.
const bytesPerCall, bytesPerLink = 32, 56

func newMemory(now time.Time) *memory {
	return &memory{epoch: now, unwritten: make(map[uint64]string), byKey: make(map[match.Key]uint64)}
}

// traceKey is the key of the calls that left in a trace, or whose engine spans came from it. It is not stored.
func traceKey(trace pcommon.TraceID) match.Key { return match.Key(xxhash.Sum64(trace[:])) }

// keysOf returns the keys under which a call that left in the trace is remembered.
func keysOf(trace pcommon.TraceID, sightings []*sighting.Sighting, calls ...*match.Call) []match.Key {
	keys := append(make([]match.Key, 0, 12), traceKey(trace))
	for _, s := range sightings {
		if keys = match.AppendKeys(keys, s); s.Role == attr.RoleEngine && s.Trace != trace {
			keys = append(keys, traceKey(s.Trace)) // for the spans around it that come late
		}
	}
	for _, call := range calls {
		keys = call.AppendNearKeys(keys)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// add returns the call's number.
func (m *memory) add(record callRecord, keys []match.Key, releasedAt time.Time) uint64 {
	m.calls = append(m.calls, rememberedCall{record, releasedAt.Sub(m.epoch)})
	m.bytes += int64(bytesPerCall + bytesPerLink*len(keys))
	number := m.forgottenCalls + uint64(len(m.calls))
	for _, key := range keys {
		m.links = append(m.links, link{key, number, m.byKey[key]})
		m.byKey[key] = m.forgottenLinks + uint64(len(m.links))
	}
	return number
}

func (m *memory) addUnwritten(call *releasedCall, keys []match.Key, releasedAt time.Time) {
	encoded := string(new(callEncoder).append(nil, call))
	m.unwritten[m.add(callRecord{}, keys, releasedAt)] = encoded
	m.bytes += int64(len(encoded))
}

// with yields the numbers of the calls that have the key, latest first.
func (m *memory) with(key match.Key) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for number := m.byKey[key]; number > m.forgottenLinks; {
			link := m.links[number-m.forgottenLinks-1]
			if !yield(link.call) {
				return
			}
			number = link.earlier
		}
	}
}

func (m *memory) read(number uint64) (*releasedCall, error) {
	encoded, atHand := m.unwritten[number]
	if !atHand {
		record := m.calls[number-m.forgottenCalls-1]
		buffer := make([]byte, record.length)
		if err := m.log.ReadAt(buffer, record.at); err != nil {
			return nil, err
		}
		encoded = string(buffer)
	}
	call, _, err := nextCall(encoded)
	return call, err
}

// forget drops calls released before the time, then more until the rest fit. It returns the number of the latter.
func (m *memory) forget(before time.Time, limit int64) (early int64) {
	for len(m.calls) > 0 {
		if m.calls[0].released >= before.Sub(m.epoch) {
			if m.bytes <= limit {
				break
			}
			early++
		}
		m.calls = m.calls[1:]
		m.forgottenCalls++
		m.bytes -= int64(bytesPerCall + len(m.unwritten[m.forgottenCalls]))
		delete(m.unwritten, m.forgottenCalls)
		for ; len(m.links) > 0 && m.links[0].call == m.forgottenCalls; m.links = m.links[1:] {
			m.forgottenLinks++
			m.bytes -= bytesPerLink
			if key := m.links[0].key; m.byKey[key] == m.forgottenLinks {
				delete(m.byKey, key)
			}
		}
	}
	return early
}
