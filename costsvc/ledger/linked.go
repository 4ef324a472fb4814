package ledger

import (
	"context"
	"reflect"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// link notes the buckets outside a run whose requests its fresh sightings change. known are those of its sightings that earlier passes saw.
func (p *pass) link(ctx context.Context, result match.Result, own stretches, known []*sighting.Sighting) error {
	elsewhere := func(bucket Bucket) bool { return !p.due[bucket] }
	isOwn := func(s *sighting.Sighting) bool { return own.hold(s.End, s.End, 0) }
	taken := make(map[sighting.Ref]bool)
	for _, call := range result.Calls {
		if !call.Has(func(s *sighting.Sighting) bool { return !isOwn(s) }) {
			continue
		}
		for _, s := range call.Sightings() {
			taken[s.Ref] = own.hold(call.End(), call.End(), innerMargin)
			// Other rules, or a pass before a crash, can have left the request where any of its sightings ended.
			if bucket := BucketOf(s.End); elsewhere(bucket) && p.progress.derivedAt[bucket] == 0 && call.Has(isOwn) {
				p.linked[bucket] = true
			}
		}
	}
	before, after := requestsIn(match.Resolve(known), elsewhere), requestsIn(result, elsewhere)
	for bucket := range after {
		if before[bucket] == nil {
			p.linked[bucket] = true
		}
	}
	for bucket := range before {
		lost, only := lostBetween(before[bucket], after[bucket])
		// The usual change, for which a busy bucket is not derived again: a call of this run has taken over a failure that was retried.
		var gone []sighting.ID
		if only && p.progress.derivedAt[bucket] > 0 && !slices.ContainsFunc(lost, func(r *match.Request) bool { return !taken[r.Ref] }) {
			var err error
			if gone, err = p.storedAs(ctx, lost); err != nil {
				return err
			}
		}
		if !only || len(gone) < len(lost) {
			p.linked[bucket] = true
		} else if len(gone) > 0 {
			p.derived[bucket] = Derived{Bucket: bucket, Gone: append(p.derived[bucket].Gone, gone...)}
		}
	}
	return nil
}

// lostBetween returns the requests that only the first list has, and whether that is the only difference.
func lostBetween(before, after []*match.Request) (lost []*match.Request, only bool) {
	sortRequests(before)
	sortRequests(after)
	for _, request := range before {
		if len(after) > 0 && reflect.DeepEqual(request, after[0]) {
			after = after[1:]
		} else {
			lost = append(lost, request)
		}
	}
	return lost, len(after) == 0
}

// storedAs returns the ids of the requests that the store has just so, and no other with their id. It stops at the first that it has not.
func (p *pass) storedAs(ctx context.Context, requests []*match.Request) (ids []sighting.ID, err error) {
	for _, request := range requests {
		var same []*match.Request
		err = p.cache.store.Log().Stored(ctx, requestlog.Span{From: request.End, To: request.End + 1}, func(stored *match.Request) error {
			if stored.ID == request.ID {
				same = append(same, stored)
			}
			return nil
		})
		if err != nil || len(same) != 1 || !reflect.DeepEqual(same[0], request) {
			break
		}
		ids = append(ids, request.ID)
	}
	return ids, err
}
