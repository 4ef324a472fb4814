// Package chunkdata is the form in which the ledger stores a chunk of sightings.
//
// Version 2 is the byte 2, a Header, and a zstd frame of a batch. Version 1 is a zstd frame of version 1 records, and no frame begins with 2.
package chunkdata

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const version = 2

// Header says enough about a chunk for most passes to leave it packed.
type Header struct {
	FirstEnd, LastEnd int64
	// LocalKeys are those of match.AppendLocalKeys, which no index has, and EngineKeys those of match.AppendEngineKeys.
	LocalKeys, EngineKeys string
}

// Fields implements wire.Record.
func (h *Header) Fields(c *wire.Codec) {
	c.Int(&h.FirstEnd)
	c.Int(&h.LastEnd)
	c.String(&h.LocalKeys)
	c.String(&h.EngineKeys)
}

// Keys returns some keys of the sightings, little-endian and in order.
func Keys(sightings []*sighting.Sighting, appendKeys func([]match.Key, *sighting.Sighting) []match.Key) []byte {
	keys := make([]match.Key, 0, 2*len(sightings))
	for _, s := range sightings {
		keys = appendKeys(keys, s)
	}
	slices.Sort(keys)
	packed := make([]byte, 0, 8*len(keys))
	for _, key := range slices.Compact(keys) {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(key))
	}
	return packed
}

func headerOf(sightings []*sighting.Sighting) Header {
	h := Header{FirstEnd: math.MaxInt64, LocalKeys: string(Keys(sightings, match.AppendLocalKeys)), EngineKeys: string(Keys(sightings, match.AppendEngineKeys))}
	for _, s := range sightings {
		h.FirstEnd, h.LastEnd = min(h.FirstEnd, s.End), max(h.LastEnd, s.End)
	}
	return h
}

// Pack returns the data of a chunk.
func Pack(sightings []*sighting.Sighting) []byte {
	batch := sighting.EncodeBatch(sightings)
	return Compress(new(wire.Codec).Append(append(make([]byte, 0, len(batch)/2), version), new(headerOf(sightings))), batch)
}

func isCurrent(data []byte) bool { return len(data) > 0 && data[0] == version }

// split returns the header's record and the frame.
func split(data []byte) (record, frame []byte, err error) {
	length, n := binary.Uvarint(data[1:])
	if n <= 0 || length > uint64(len(data)-1-n) {
		return nil, nil, wire.ErrCorrupt
	}
	end := 1 + n + int(length)
	return data[1:end], data[end:], nil
}

// ReadHeader has to unpack a chunk of version 1.
func ReadHeader(data []byte) (h Header, err error) {
	if !isCurrent(data) {
		sightings, err := Unpack(data)
		return headerOf(sightings), err
	}
	record, _, err := split(data)
	if err == nil {
		_, err = new(wire.Codec).Next(string(record), &h)
	}
	return h, err
}

// Unpack is the inverse of Pack.
func Unpack(data []byte) (_ []*sighting.Sighting, err error) {
	decode := sighting.DecodeV1
	if isCurrent(data) {
		if _, data, err = split(data); err != nil {
			return nil, err
		}
		decode = sighting.DecodeBatchString
	}
	records, err := Inflate(data)
	if err != nil {
		return nil, err
	}
	return decode(records)
}

// Each is Unpack for a caller that keeps none of the sightings.
func Each(data []byte, visit func(*sighting.Sighting)) error {
	if !isCurrent(data) {
		sightings, err := Unpack(data)
		for _, s := range sightings {
			visit(s)
		}
		return err
	}
	_, frame, err := split(data)
	if err != nil {
		return err
	}
	batch, err := Inflate(frame)
	if err != nil {
		return err
	}
	return sighting.EachInBatch(batch, visit)
}
