// Package logreader gives a store those methods of ledger.Store that only read its request log.
package logreader

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Methods is embedded by the stores.
type Methods struct{ log *requestlog.Log }

// New returns the methods on a store's log.
func New(backend requestlog.Backend, dialect *requestlog.Dialect) Methods {
	return Methods{requestlog.New(backend, dialect)}
}

// Log implements ledger.Store.
func (r Methods) Log() *requestlog.Log { return r.log }

// Extent implements ledger.Store.
func (r Methods) Extent(ctx context.Context) (ledger.Range, error) {
	used, err := r.log.Used(ctx)
	return ledger.Range{From: time.Unix(0, used.From), To: time.Unix(0, used.To)}, err
}

// Totals implements ledger.Store.
func (r Methods) Totals(ctx context.Context, within ledger.Range, grain ledger.Grain) (ledger.Totals, error) {
	rows, err := r.log.Totals(ctx, requestlog.SpanOf(within.From, within.To), requestlog.Grain(grain))
	return ledger.TotalsOf(rows, grain), err
}

// ClosedMonths is that of requestlog.Backend.
func ClosedMonths(ctx context.Context, db records.Querier) (months []string, err error) {
	var month string
	err = records.EachRow(ctx, db, `SELECT DISTINCT month FROM /*gputoll.*/statements ORDER BY month`, nil, []any{&month},
		func() error { months = append(months, month); return nil })
	return months, err
}

// SpanOf returns the time from one bucket to another, both included.
func SpanOf(first, last ledger.Bucket) requestlog.Span {
	const latest = ledger.Bucket(math.MaxInt64/int64(ledger.BucketWidth) - 1)
	return requestlog.Span{From: min(first, latest).Start(), To: (min(last, latest) + 1).Start()}
}

// Buckets visits those from first to last that have requests, in order, until visit returns records.ErrEnough.
func Buckets(ctx context.Context, log *requestlog.Log, first, last ledger.Bucket, visit func(ledger.Derived) error) error {
	var requests []*match.Request
	flush := func() error {
		if len(requests) == 0 {
			return nil
		}
		defer func() { requests = nil }()
		return visit(ledger.Derive(ledger.BucketOf(requests[0].End), requests))
	}
	err := log.Stored(ctx, SpanOf(first, last), func(request *match.Request) (err error) {
		if len(requests) > 0 && ledger.BucketOf(requests[0].End) != ledger.BucketOf(request.End) {
			err = flush()
		}
		requests = append(requests, request)
		return err
	})
	if err == nil {
		err = flush()
	}
	if errors.Is(err, records.ErrEnough) {
		return nil
	}
	return err
}

// Requests implements ledger.Store.
func (r Methods) Requests(ctx context.Context, first, last ledger.Bucket, visit ledger.Visitor) error {
	return Buckets(ctx, r.log, first, last, func(bucket ledger.Derived) error {
		if more, err := visit(bucket.Requests); more || err != nil {
			return err
		}
		return records.ErrEnough
	})
}

// RequestsWithID implements ledger.Store.
func (r Methods) RequestsWithID(ctx context.Context, id ledger.IDHash, visit ledger.Visitor) error {
	buckets, err := r.log.BucketsWithID(ctx, id)
	for more := true; more && err == nil && len(buckets) > 0; buckets = buckets[1:] {
		err = r.Requests(ctx, ledger.Bucket(buckets[0]), ledger.Bucket(buckets[0]), func(packed ledger.Packed) (_ bool, err error) {
			more, err = visit(packed)
			return more, err
		})
	}
	return err
}
