package ledger

import (
	"encoding/binary"
	"math"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// chunkV2 is a byte with which no zstd frame begins.
const chunkV2 = 2

// chunkHeader says enough about a chunk for most passes to leave it packed. It is stored as
// chunkV2, three little-endian numbers of 64 bits (the two times and the keys' length), and the keys.
type chunkHeader struct {
	firstEnd, lastEnd int64
	// localKeys are those of match.AppendLocalKeys, packed as Keys are. No index has them.
	localKeys []byte
}

func headerOf(sightings []*sighting.Sighting) chunkHeader {
	header := chunkHeader{firstEnd: math.MaxInt64, localKeys: PackKeys(keysOf(sightings, match.AppendLocalKeys)...)}
	for _, s := range sightings {
		header.firstEnd, header.lastEnd = min(header.firstEnd, s.End), max(header.lastEnd, s.End)
	}
	return header
}

func packSightings(sightings []*sighting.Sighting) []byte {
	header, batch := headerOf(sightings), sighting.EncodeBatch(sightings)
	data := append(make([]byte, 0, len(batch)/2), chunkV2)
	for _, number := range []int64{header.firstEnd, header.lastEnd, int64(len(header.localKeys))} {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	return compressor.EncodeAll(batch, append(data, header.localKeys...))
}

// split returns no header for a chunk of an earlier release.
func (c Chunk) split() (header *chunkHeader, frame []byte, err error) {
	const fixed = 1 + 3*8
	if len(c.Data) == 0 || c.Data[0] != chunkV2 {
		return nil, c.Data, nil
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(c.Data[1+8*i:]) }
	if len(c.Data) < fixed || number(2) > uint64(len(c.Data)-fixed) {
		return nil, nil, wire.ErrCorrupt
	}
	return &chunkHeader{int64(number(0)), int64(number(1)), c.Data[fixed : fixed+number(2)]}, c.Data[fixed+number(2):], nil
}

// Sightings unpacks the chunk.
func (c Chunk) Sightings() ([]*sighting.Sighting, error) {
	header, frame, err := c.split()
	if err != nil {
		return nil, err
	}
	switch data, err := inflate(frame); {
	case err != nil:
		return nil, err
	case header == nil:
		return sighting.DecodeV1(data)
	default:
		return sighting.DecodeBatchString(data)
	}
}
