package correlateprocessor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/disk/seglog"
	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
)

// The log has two series of segments. "held" has the batches as they arrived.
// "released" says which of their spans the next stage has accepted. A span is
// held after a restart exactly when it is in the first and not in the second.

// releaseRecord is one record of the released series.
type releaseRecord struct {
	At int64
	// Spans are 8-byte span keys, and Calls are encoded storedCalls.
	Spans, Calls string
}

// Fields implements wire.Record.
func (r *releaseRecord) Fields(c *wire.Codec) {
	c.Int(&r.At)
	c.String(&r.Spans)
	c.String(&r.Calls)
}

type journal struct {
	held, released *seglog.Log
	// heldSince is when each held segment was begun, and zero for those of an earlier run.
	heldSince map[seglog.Segment]time.Time
	// releasedUntil is when each released segment was last written to.
	releasedUntil map[seglog.Segment]time.Time
	lastSeal      time.Time
	// These are reused by every release.
	calls   callEncoder
	codec   wire.Codec
	encoded []byte
}

// recover opens the log and rebuilds the state. Recovered spans wait a whole
// grace again, because their senders have been waiting to retry the rest.
func (c *correlator) recover(dir string, now time.Time) (err error) {
	j := &journal{heldSince: map[seglog.Segment]time.Time{}, releasedUntil: map[seglog.Segment]time.Time{}, lastSeal: now}
	c.journal, c.held, c.memory = j, newHeld(), newMemory(now)
	c.seen.age(now, c.config.MaxCallDuration, c.config.seenBytes())

	var released []spanKey
	var unreadable int
	j.released, err = seglog.Open(filepath.Join(dir, "released"), seglog.Options{
		Visit: func(at seglog.Position, payload []byte) {
			var record releaseRecord
			if _, err := new(wire.Codec).Next(string(payload), &record); err != nil || c.recoverCalls(record, at, payload, now) != nil {
				unreadable++
			}
			j.releasedUntil[at.Segment] = time.Unix(0, record.At)
			for keys := []byte(record.Spans); len(keys) >= 8; keys = keys[8:] {
				released = append(released, spanKey(binary.LittleEndian.Uint64(keys)))
				c.seen.add(released[len(released)-1])
			}
			c.seen.age(now, c.config.MaxCallDuration, c.config.seenBytes())
		},
	})
	if err != nil {
		return err
	}
	c.memory.log = j.released
	slices.Sort(released)
	j.held, err = seglog.Open(filepath.Join(dir, "held"), seglog.Options{
		Sync: c.config.Fsync,
		Visit: func(at seglog.Position, batch []byte) {
			arrivals, err := describeEncoded(batch, now)
			if err != nil {
				unreadable++
				return
			}
			for _, a := range arrivals {
				if _, gone := slices.BinarySearch(released, a.span.key); !gone && !c.held.has(a) {
					c.held.add(a, at, now.Add(c.config.Grace))
				}
			}
		},
	})
	if err != nil {
		return errors.Join(err, j.released.Close())
	}
	j.held.Damaged += unreadable + j.released.Damaged
	return nil
}

// recoverCalls remembers the calls of a record, whose payload is at the position.
func (c *correlator) recoverCalls(record releaseRecord, at seglog.Position, payload []byte, now time.Time) error {
	at.Offset += uint32(bytes.LastIndex(payload, []byte(record.Calls)))
	for calls := record.Calls; calls != ""; {
		call, rest, err := nextCall(calls)
		if err != nil {
			return err
		}
		sightings, err := call.sightings()
		if err != nil {
			return err
		}
		length := uint32(len(calls) - len(rest))
		resolved := match.Resolve(sightings).Calls
		remembered := rememberedCall{callRecord{at, length}, time.Unix(0, record.At).Sub(c.memory.epoch), slices.ContainsFunc(resolved, (*match.Call).IsUnfinished)}
		c.memory.add(remembered, keysOf(call.Lead.Trace, sightings, resolved...))
		calls, at.Offset = rest, at.Offset+length
	}
	c.memory.forget(now.Add(-c.config.MaxCallDuration), c.config.rememberedBytes())
	return nil
}

func (j *journal) hold(batch []byte, now time.Time) (seglog.Position, error) {
	at, err := j.held.Append(batch)
	if _, known := j.heldSince[at.Segment]; err == nil && !known {
		j.heldSince[at.Segment] = now
	}
	return at, err
}

// release returns where each of the calls was written.
func (j *journal) release(spans []*heldSpan, calls []*dueCall, now time.Time) ([]callRecord, error) {
	keys := make([]byte, 0, 8*len(spans))
	for _, span := range spans {
		keys = binary.LittleEndian.AppendUint64(keys, uint64(span.key))
	}
	j.encoded = j.encoded[:0]
	records := make([]callRecord, len(calls))
	for i, call := range calls {
		start := len(j.encoded)
		j.encoded = j.calls.append(j.encoded, call.releasedCall)
		records[i].length = uint32(len(j.encoded) - start)
	}
	record := releaseRecord{At: now.UnixNano(), Spans: string(keys), Calls: string(j.encoded)}
	j.encoded = j.codec.Append(j.encoded[:0], &record)
	at, err := j.released.Append(j.encoded)
	if err != nil {
		return nil, err
	}
	j.releasedUntil[at.Segment] = now
	at.Offset += uint32(len(j.encoded) - len(record.Calls)) // they are the last field
	for i := range records {
		records[i].at = at
		at.Offset += records[i].length
	}
	return records, nil
}

// tidy removes the segments that are no longer needed.
func (c *correlator) tidy(ctx context.Context, now time.Time) error {
	j := c.journal
	if now.Sub(j.lastSeal) >= c.config.Grace {
		j.held.Seal()
		j.released.Seal()
		j.lastSeal = now
	}
	if err := c.carryForward(ctx, now); err != nil {
		return err
	}
	neededSince := now.Add(-c.config.MaxCallDuration)
	for _, segment := range j.held.Sealed() {
		if c.held.live[segment] > 0 {
			if since := j.heldSince[segment]; since.Before(neededSince) {
				neededSince = since
			}
			continue
		}
		if err := j.held.Remove(segment); err != nil {
			return err
		}
		delete(c.held.live, segment)
		delete(j.heldSince, segment)
	}
	for _, segment := range j.released.Sealed() {
		if !j.releasedUntil[segment].Before(neededSince) {
			break
		}
		if err := j.released.Remove(segment); err != nil {
			return err
		}
		delete(j.releasedUntil, segment)
	}
	return nil
}

// carryForward copies the few spans that an old segment still holds to the end of the log.
// Otherwise one span that waits for a long call would keep its whole segment on disk.
func (c *correlator) carryForward(ctx context.Context, now time.Time) error {
	const minSizeToLive = 2
	j := c.journal
	old := make(map[seglog.Segment][]*heldSpan)
	sealed, onDisk := j.held.Sealed(), int64(0)
	for _, segment := range sealed {
		onDisk += j.held.Size(segment)
	}
	for _, segment := range sealed {
		live := c.held.live[segment]
		// Most spans of a young segment leave soon, so copying waits unless the disk cannot.
		due := onDisk > c.config.MaxBytes || now.Sub(j.heldSince[segment]) > 3*c.config.Grace
		if due && live > 0 && live <= j.held.Size(segment)/minSizeToLive {
			old[segment] = nil
		}
	}
	if len(old) == 0 {
		return nil
	}
	c.wakeIf(ctx, func(p parkedTrace) bool { _, isOld := old[p.at.Segment]; return isOld })
	for _, trace := range c.held.traces {
		for _, span := range trace.spans {
			if spans, isOld := old[span.at.Segment]; isOld {
				old[span.at.Segment] = append(spans, span)
			}
		}
	}
	for segment, spans := range old {
		batch, err := readBatch(j.held, spans)
		if err != nil {
			return err
		}
		at, err := j.hold(batch, now)
		if err != nil {
			return err
		}
		i := 0
		for _, extent := range spanExtents(batch) {
			spans[i].at = seglog.Position{Segment: at.Segment, Offset: at.Offset + uint32(extent.offset)}
			i++
		}
		c.held.live[at.Segment] += c.held.live[segment]
		c.held.live[segment] = 0
	}
	return nil
}
