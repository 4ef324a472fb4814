package ledger

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/gputoll/gputoll/internal/model/match"
)

// Derived is how requests are stored: all those that ended in one bucket.
type Derived struct {
	Bucket   Bucket
	Count    int
	Requests Packed
	// IDs are the hashes of all ids of the requests, in order.
	IDs []IDHash
	// Totals are at the finest grain.
	Totals Totals
}

// IDHash stands for a request's id. Different ids can share one.
type IDHash = uint32

func hashID(id string) IDHash { return IDHash(xxhash.Sum64String(id)) }

// Derive sorts, packs and adds up the requests of a bucket.
func Derive(bucket Bucket, requests []*match.Request) Derived {
	slices.SortFunc(requests, func(a, b *match.Request) int { return Compare(a.ID, b.ID) })
	d := Derived{Bucket: bucket, Count: len(requests), Requests: pack(requests), Totals: make(Totals)}
	for _, request := range requests {
		d.Totals.Add(DimensionsOf(request, ByKey), CountsOf(request), 1)
		for _, id := range request.IDs() {
			d.IDs = append(d.IDs, hashID(id))
		}
	}
	slices.Sort(d.IDs)
	d.IDs = slices.Compact(d.IDs)
	return d
}

// Packed is the requests of a bucket in the order of Compare, as zstd-compressed records in the format of internal/disk/wire.
type Packed []byte

// Unpack returns the requests.
func (p Packed) Unpack() ([]*match.Request, error) { return unpack[match.Request](p) }
