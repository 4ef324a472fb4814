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
	// unfinishedBytes are among bytes.
	bytes, unfinishedBytes int64
	// oldest is the earliest release that counts.
	oldest time.Duration
}

type rememberedCall struct {
	callRecord
	// released counts from the epoch.
	released time.Duration
	// unfinished is match.Call.IsUnfinished.
	unfinished bool
}

// link ties a key to a call, and to the link that had the key before.
type link struct {
	key           match.Key
	call, earlier uint64
}

// What a call and each of its keys take in memory.
const bytesPerCall, bytesPerLink = 40, 56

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
func (m *memory) add(call rememberedCall, keys []match.Key) uint64 {
	m.calls = append(m.calls, call)
	m.count(call, len(keys), 1)
	number := m.forgottenCalls + uint64(len(m.calls))
	for _, key := range keys {
		m.links = append(m.links, link{key, number, m.byKey[key]})
		m.byKey[key] = m.forgottenLinks + uint64(len(m.links))
	}
	return number
}

func (m *memory) count(call rememberedCall, keys int, sign int64) {
	bytes := sign * int64(bytesPerCall+bytesPerLink*keys)
	if m.bytes += bytes; call.unfinished {
		m.unfinishedBytes += bytes
	}
}

func (m *memory) addUnwritten(call *releasedCall, keys []match.Key, releasedAt time.Time) {
	encoded := string(new(callEncoder).append(nil, call))
	m.unwritten[m.add(rememberedCall{released: releasedAt.Sub(m.epoch)}, keys)] = encoded
	m.bytes += int64(len(encoded))
}

// with yields the numbers of the calls that have the key, latest first.
func (m *memory) with(key match.Key) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for number := m.byKey[key]; number > m.forgottenLinks; {
			link := m.links[number-m.forgottenLinks-1]
			if m.calls[link.call-m.forgottenCalls-1].released >= m.oldest && !yield(link.call) {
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
// Unfinished calls go to the back of the queue instead, while they take under half of it.
func (m *memory) forget(before time.Time, limit int64) (early int64) {
	var keys []match.Key
	for m.oldest = before.Sub(m.epoch); len(m.calls) > 0 && (m.calls[0].released < m.oldest || m.bytes > limit); {
		call := m.calls[0]
		again := call.unfinished && m.unfinishedBytes < limit/2
		m.calls = m.calls[1:]
		m.forgottenCalls++
		m.bytes -= int64(len(m.unwritten[m.forgottenCalls]))
		delete(m.unwritten, m.forgottenCalls)
		for keys = keys[:0]; len(m.links) > 0 && m.links[0].call == m.forgottenCalls; m.links = m.links[1:] {
			m.forgottenLinks++
			key := m.links[0].key
			if keys = append(keys, key); m.byKey[key] == m.forgottenLinks {
				delete(m.byKey, key)
			}
		}
		switch m.count(call, len(keys), -1); {
		case call.released < m.oldest:
		case again:
			m.add(call, keys)
		default:
			early++
		}
	}
	return early
}
