package sqlite

import (
	"context"
	"math"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/internal/logreader"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

// LastChunk returns the Position of the newest chunk, even if that is pruned, or 0.
func (s *Store) LastChunk(ctx context.Context) (last ledger.Cursor, err error) {
	err = s.Reader.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'sighting_index'`).Scan(&last)
	return last, err
}

// ChunksAfter returns whole chunks past one Position and up to another, in that order, with about limit sightings.
func (s *Store) ChunksAfter(ctx context.Context, after, through ledger.Cursor, limit int) ([]ledger.Chunk, error) {
	backlog, err := s.backlog(ctx, after, limit)
	if err != nil {
		return nil, err
	}
	return s.readChunks(ctx, `seq > ? AND seq <= ? ORDER BY seq`, after, min(through, backlog.Through))
}

// BucketsFrom returns the buckets of whole quarters from one on, with about limit requests.
func (s *Store) BucketsFrom(ctx context.Context, first ledger.Bucket, limit int) (buckets []ledger.Derived, err error) {
	err = logreader.Buckets(ctx, s.Log(), first, math.MaxInt64, func(derived ledger.Derived) error {
		if limit <= 0 && len(buckets) > 0 && derived.Bucket.Quarter() != buckets[len(buckets)-1].Bucket.Quarter() {
			return records.ErrEnough
		}
		buckets, limit = append(buckets, derived), limit-derived.Count
		return nil
	})
	return buckets, err
}
