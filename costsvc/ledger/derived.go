package ledger

import (
	"bytes"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Derived is all requests that ended in one bucket, on their way to a store.
type Derived struct {
	Bucket Bucket
	// Count is that of the rows: a request that two engines served has two.
	Count    int
	Requests Packed
	// IDs are the hashes of all ids and sessions of the requests, in order.
	IDs []IDHash
	// Totals are at the finest grain.
	Totals Totals
	// Gone, if any, are requests that the bucket loses while it keeps the others. The fields above are then empty.
	// Only a store that gives a Backlog's Listing gets them.
	Gone []sighting.ID
}

// IDHash stands for a request's id. Different ids can share one.
type IDHash = uint32

// Derive sorts, packs and adds up the requests of a bucket.
func Derive(bucket Bucket, requests []*match.Request) Derived {
	sortRequests(requests)
	d := Derived{Bucket: bucket, Requests: requestlog.AppendBatch([]byte{packedRows}, requests), Totals: make(Totals)}
	for _, request := range requests {
		d.Count += d.Totals.addRequest(request, ByKey)
		for _, id := range request.IDs() {
			d.IDs = append(d.IDs, requestlog.HashID(id))
		}
		if session := request.Caller.Session; session != "" {
			d.IDs = append(d.IDs, requestlog.HashID(session))
		}
	}
	slices.Sort(d.IDs)
	d.IDs = slices.Compact(d.IDs)
	return d
}

func sortRequests(requests []*match.Request) {
	slices.SortFunc(requests, func(a, b *match.Request) int { return Compare(a.ID, b.ID) })
}

// Packed is the requests of a bucket in the order of Compare: a batch of rows, or a compressed blob that an earlier release stored.
type Packed []byte

// packedRows begins a batch of rows. No zstd frame does so.
const packedRows = 2

// Unpack returns the requests.
func (p Packed) Unpack() (requests []*match.Request, err error) {
	if len(p) > 0 && p[0] == packedRows {
		var row requestlog.Row
		err = p.Each(&row, func() error {
			if !row.IsPrefill {
				requests = append(requests, row.AsRequest())
			}
			return nil
		})
		return requests, err
	}
	data, err := chunkdata.Inflate(p)
	if err != nil {
		return nil, err
	}
	requests, err = wire.Decode[match.Request](data)
	for _, request := range requests {
		request.Upgrade()
	}
	return requests, err
}

// Each sets the row to one after another, and calls visit.
func (p Packed) Each(row *requestlog.Row, visit func() error) error {
	batch, isRows := bytes.CutPrefix(p, []byte{packedRows})
	if !isRows {
		requests, err := p.Unpack()
		if err != nil {
			return err
		}
		batch = requestlog.AppendBatch(nil, requests)
	}
	return requestlog.EachRow(batch, row, visit)
}
