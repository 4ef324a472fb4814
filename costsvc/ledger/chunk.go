package ledger

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// KeyLen is a whole key. With half, a busy ledger would load far buckets by chance at every settling.
const KeyLen = 8

// chunkLimit is the most sightings in a chunk, all of which are unpacked to find one.
const chunkLimit = 256

// Chunk is how sightings are stored: some of one batch that ended in one bucket.
// A row for each sighting would cost several times as much to write.
type Chunk struct {
	Bucket Bucket
	Count  int
	// Keys are the match.Keys of the sightings, little-endian and in order.
	Keys []byte
	// Data is the sightings, in the format of costsvc/internal/chunkdata.
	Data []byte
	// Position is set by the store that returns the chunk.
	Position Cursor
}

// Chunks packs sightings, in the order of their ends.
func Chunks(sightings []*sighting.Sighting) []Chunk {
	byBucket := make(map[Bucket][]*sighting.Sighting)
	for _, s := range sightings {
		byBucket[BucketOf(s.End)] = append(byBucket[BucketOf(s.End)], s)
	}
	chunks := make([]Chunk, 0, len(byBucket))
	for _, bucket := range slices.Sorted(maps.Keys(byBucket)) {
		slices.SortStableFunc(byBucket[bucket], func(a, b *sighting.Sighting) int { return cmp.Compare(a.End, b.End) })
		for own := range slices.Chunk(byBucket[bucket], chunkLimit) {
			chunks = append(chunks, Chunk{Bucket: bucket, Count: len(own), Keys: chunkdata.Keys(own, match.AppendIndexedKeys), Data: chunkdata.Pack(own)})
		}
	}
	return chunks
}

// Sightings unpacks the chunk.
func (c Chunk) Sightings() ([]*sighting.Sighting, error) { return chunkdata.Unpack(c.Data) }

// PackKeys returns keys as a chunk holds them.
func PackKeys(keys ...match.Key) []byte {
	blob := make([]byte, 0, KeyLen*len(keys))
	for _, key := range keys {
		blob = binary.LittleEndian.AppendUint64(blob, uint64(key))
	}
	return blob
}

// EachKey is the inverse of PackKeys.
func EachKey(blob []byte) iter.Seq[match.Key] {
	return func(yield func(match.Key) bool) {
		for rest := blob; len(rest) >= KeyLen && yield(match.Key(binary.LittleEndian.Uint64(rest))); {
			rest = rest[KeyLen:]
		}
	}
}
