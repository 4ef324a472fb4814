package requestlog

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// HashID is the hash under which a store indexes an id. Different ids can share one.
func HashID(id string) uint32 { return uint32(xxhash.Sum64String(id)) }

// Find returns the newest requests with a trace, LiteLLM trace, call or response id.
func (l *Log) Find(ctx context.Context, id string, limit int) (found []*match.Request, err error) {
	layout, err := l.Layout(ctx)
	if err != nil {
		return nil, err
	}
	buckets, err := l.BucketsWithID(ctx, HashID(id))
	if err != nil {
		return nil, err
	}
	buckets = slices.DeleteFunc(buckets, func(bucket int64) bool { return bucket*int64(BucketWidth) < layout.Requests.Since })
	for len(buckets) > 0 && len(found) < limit && err == nil {
		// Buckets that lie close together are read as one span.
		const reach = int64(Quarter / BucketWidth)
		n := 1
		for n < len(buckets) && buckets[n] > buckets[0]-reach {
			n++
		}
		tail := fmt.Sprintf("AND %s ORDER BY r.ended_ns DESC, r.ordinal DESC LIMIT %d", l.sql.hasID(id), limit-len(found))
		source := layout.Requests.Select(Span{buckets[n-1] * int64(BucketWidth), (buckets[0] + 1) * int64(BucketWidth)})
		err = l.rows(ctx, source, "0", tail, func(r *match.Request, _ Position) error { found = append(found, r); return nil })
		buckets = buckets[n:]
	}
	return found, err
}

func (d *Dialect) hasID(id string) string {
	conditions := []string{d.Has(column("other_ids"), id), d.Text(id) + " IN (r.response_id, r.call_id, r.litellm_trace_id)"}
	if trace, err := hex.DecodeString(id); err == nil && len(trace) == len(sighting.Ref{}.Trace) && id == strings.ToLower(id) {
		conditions = append(conditions, "r.trace = "+d.Bytes(string(trace)))
	}
	return anyOf(conditions)
}

// locate narrows a plan to the buckets that have its id or one of its sessions, which are indexed alike.
func (l *Log) locate(ctx context.Context, p *plan) error {
	ids := []string{p.ID}
	if i := slices.IndexFunc(p.Filters, func(f Filter) bool { return f.Name == "session" }); i >= 0 && p.ID == "" {
		ids = p.Filters[i].Values
	}
	if slices.Contains(ids, "") {
		return l.locateEndUsers(ctx, p)
	}
	buckets := []int64{}
	for _, id := range ids {
		found, err := l.BucketsWithID(ctx, HashID(id))
		if err != nil {
			return err
		}
		buckets = append(buckets, found...)
	}
	buckets = slices.DeleteFunc(buckets, func(bucket int64) bool {
		return p.Span.intersect(Span{bucket * int64(BucketWidth), (bucket + 1) * int64(BucketWidth)}).isEmpty()
	})
	slices.Sort(buckets)
	if buckets = slices.Compact(buckets); len(buckets) <= maxSlots {
		p.buckets = buckets
	}
	return nil
}

// locateEndUsers narrows a plan to the buckets of its end users, unless they are in too many.
func (l *Log) locateEndUsers(ctx context.Context, p *plan) error {
	i := slices.IndexFunc(p.Filters, func(f Filter) bool { return f.Name == "end_user" && !slices.Contains(f.Values, "") })
	if i < 0 || p.layout.EndUsers == nil {
		return nil
	}
	var bucket int64
	buckets := []int64{}
	head := fmt.Sprintf("SELECT DISTINCT r.ended_ns / %d", BucketWidth)
	tail := fmt.Sprintf("WHERE %s LIMIT %d", l.sql.isIn(column("end_user"), p.Filters[i].Values), maxSlots+1)
	err := l.Query(ctx, union([]string{p.layout.EndUsers(p.Span)}, head, tail), []any{&bucket}, func() error { buckets = append(buckets, bucket); return nil })
	if slices.Sort(buckets); len(buckets) <= maxSlots {
		p.buckets = buckets
	}
	return err
}

// requests is the source of the plan's requests in a span.
func (p *plan) requests(span Span) string {
	const width = int64(BucketWidth)
	first, _ := slices.BinarySearch(p.buckets, span.From/width)
	end, _ := slices.BinarySearch(p.buckets, span.To/width+1)
	switch peaks := p.peakConditions(); {
	case p.buckets == nil && len(peaks) > 0:
		return p.layout.Peaks.Requests(span, allOf(peaks))
	case p.buckets == nil:
		return p.layout.Requests.Select(span)
	case first >= end:
		return p.layout.Requests.Select(Span{span.From, span.From})
	}
	span = span.intersect(Span{p.buckets[first] * width, (p.buckets[end-1] + 1) * width})
	return p.layout.RequestsIn(span, Windows{Period: width, Width: width, Slots: p.buckets[first:end]})
}
