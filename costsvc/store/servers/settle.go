package servers

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Backlog implements ledger.Store.
func (s *Store) Backlog(ctx context.Context, limit int) (ledger.Backlog, error) {
	pass, chunks, err := s.Claim(ctx, limit)
	if err != nil || len(chunks) == 0 {
		return ledger.Backlog{}, err
	}
	s.claims.Go(func() { s.keepClaim(ctx, pass) })
	if err := s.requireInStep(ctx); err != nil {
		return ledger.Backlog{}, err
	}
	if err := s.moveThrough(ctx, pass, chunks); err != nil {
		return ledger.Backlog{}, err
	}
	byBucket := make(map[ledger.Bucket][]ledger.Chunk)
	for _, chunk := range chunks {
		chunk.Position = pass
		byBucket[chunk.Bucket] = append(byBucket[chunk.Bucket], chunk)
	}
	return ledger.Backlog{After: pass - 1, Through: pass, Buckets: slices.Sorted(maps.Keys(byBucket)), Chunks: byBucket}, nil
}

// keepClaim renews a claim until the context ends, and then frees it, which does nothing to a pass that has finished.
// It need not stop the work when renewal fails: two replicas may do one pass.
func (s *Store) keepClaim(ctx context.Context, pass ledger.Cursor) {
	const renewEvery = time.Second
	for term := lease.Term; term > 0; {
		select {
		case <-time.After(renewEvery):
		case <-ctx.Done():
			term = 0
		case <-s.closing.Done():
			term = 0
		}
		asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*renewEvery)
		_ = s.Passes().Hold(asking, pass, term) // otherwise it runs out
		cancel()
	}
}

// moveThrough has ClickHouse hold the sightings of a pass and of all earlier ones, whose replicas may be slow or dead.
func (s *Store) moveThrough(ctx context.Context, pass ledger.Cursor, own []ledger.Chunk) error {
	// Even if it was moved before: the server may be another by now.
	if err := s.move(ctx, pass, own); err != nil {
		return err
	}
	earlier, err := s.Passes().Unmoved(ctx, pass)
	for _, other := range earlier {
		chunks, err := s.Passes().Chunks(ctx, other)
		if err == nil {
			err = s.move(ctx, other, chunks)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (s *Store) move(ctx context.Context, pass ledger.Cursor, chunks []ledger.Chunk) error {
	if err := s.AddChunks(ctx, pass, chunks); err != nil {
		return err
	}
	return s.Passes().MarkMoved(ctx, pass)
}

// Settle implements ledger.Store.
func (s *Store) Settle(ctx context.Context, buckets []ledger.Derived, pass ledger.Cursor) error {
	if err := s.ReplaceBuckets(ctx, pass, buckets); err != nil {
		return err
	}
	return s.Finish(ctx, pass, len(buckets) > 0)
}
