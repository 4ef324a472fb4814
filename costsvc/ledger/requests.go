package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// MaxFound is the most requests that Find returns.
const MaxFound = 1000

// Each visits the requests that ended in the range and follow after, in the order of Compare, until visit returns false.
func (l *Ledger) Each(ctx context.Context, within Range, after sighting.ID, visit func(*match.Request) bool) error {
	if err := l.Settle(ctx); err != nil {
		return err
	}
	if err := l.requireDetail(ctx, within); err != nil {
		return err
	}
	return eachRequest(ctx, l.store.Requests, within.Clip(time.Unix(0, after.End), time.Time{}), func(r *match.Request) bool {
		return Compare(r.ID, after) <= 0 || visit(r)
	})
}

// Reader is Store.Requests.
type Reader func(ctx context.Context, first, last Bucket, visit Visitor) error

func eachRequest(ctx context.Context, read Reader, within Range, visit func(*match.Request) bool) error {
	if within.IsEmpty() {
		return nil
	}
	from, to := within.From.UnixNano(), within.To.UnixNano()
	return read(ctx, BucketOf(from), BucketOf(to-1), func(packed Packed) (bool, error) {
		requests, err := packed.Unpack()
		for _, request := range requests {
			if request.End >= from && request.End < to && !visit(request) {
				return false, nil
			}
		}
		return true, err
	})
}

// Find returns the requests with a trace, LiteLLM trace, call or response id, newest first.
func (l *Ledger) Find(ctx context.Context, id string) ([]*match.Request, error) {
	if err := l.Settle(ctx); err != nil {
		return nil, err
	}
	id = strings.TrimSpace(id)
	if parts := strings.Split(id, "-"); len(parts) == 4 && len(id) == len("00--0123456789abcdef-01")+32 && len(parts[1]) == 32 {
		id = parts[1] // a whole traceparent header
	}
	for _, spelling := range slices.Compact([]string{sighting.Clip(id), strings.ToLower(sighting.Clip(id))}) {
		if found, err := l.find(ctx, spelling); len(found) > 0 || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (l *Ledger) find(ctx context.Context, id string) (found []*match.Request, err error) {
	pruned, err := l.store.Pruned(ctx)
	if err != nil {
		return nil, err
	}
	err = l.store.RequestsWithID(ctx, hashID(id), func(packed Packed) (bool, error) {
		requests, err := packed.Unpack()
		for _, request := range slices.Backward(requests) {
			if len(found) < MaxFound && request.End >= pruned.UnixNano() && slices.Contains(request.IDs(), id) {
				found = append(found, request)
			}
		}
		return len(found) < MaxFound, err
	})
	return found, err
}
