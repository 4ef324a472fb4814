package ledger

import (
	"maps"
	"slices"
	"time"
)

const (
	// allowedLateness is how long a bucket goes on getting sightings as a rule: the SDKs and llm_usage batch them.
	allowedLateness = 7 * time.Second
	// busyBacklog is the number of sightings from which it pays to wait for that.
	busyBacklog = 4000
	// rememberedBuckets bounds progress.derivedAt.
	rememberedBuckets = 1024
)

// progress is what this process knows of a store that it alone settles. Losing it costs only work.
type progress struct {
	// cursor is where the last pass left the store, and heldBack how many sightings it saw past that.
	cursor   Cursor
	heldBack int
	// derivedAt has the snapshot from which each recent bucket's stored rows come.
	derivedAt map[Bucket]Cursor
	// peeked is the last bucket whose overhang a pass saw, and peekedAt that pass's snapshot.
	peeked   Bucket
	peekedAt Cursor
}

// selection is the part of a backlog that a pass settles.
type selection struct {
	buckets []Bucket
	// open are the buckets that are left for later, and through is the position before their first chunk.
	open    map[Bucket]bool
	through Cursor
	// peek is the open bucket that follows one of the others, or 0.
	peek Bucket
}

// choose leaves out what is derived already. On a busy ledger it also leaves out the
// buckets from firstOpen to the present, which would only be derived again. Zero leaves none open.
func (p *progress) choose(backlog Backlog, firstOpen Bucket) selection {
	if backlog.Listing == nil || backlog.After != p.cursor {
		*p = progress{}
	}
	if backlog.Listing == nil {
		return selection{buckets: backlog.Buckets, through: backlog.Through}
	}
	chosen, count := selection{open: make(map[Bucket]bool), through: backlog.Through}, 0
	lastOpen := firstOpen + Bucket(allowedLateness/BucketWidth) + 2
	for _, chunk := range backlog.Listing {
		switch count += chunk.Count; {
		case chunk.Position <= p.derivedAt[chunk.Bucket]:
		case firstOpen > 0 && chunk.Bucket >= firstOpen && chunk.Bucket <= lastOpen:
			chosen.open[chunk.Bucket], chosen.through = true, min(chosen.through, chunk.Position-1)
		default:
			chosen.buckets = append(chosen.buckets, chunk.Bucket)
		}
	}
	// The position is also the revision of what changes, so it must rise.
	if len(chosen.open) > 0 && (count < busyBacklog || (chosen.through == backlog.After && len(chosen.buckets) > 0)) {
		return p.choose(backlog, 0)
	}
	slices.Sort(chosen.buckets)
	chosen.buckets = slices.Compact(chosen.buckets)
	if chosen.open[firstOpen] && slices.Contains(chosen.buckets, firstOpen-1) {
		chosen.peek = firstOpen
	}
	return chosen
}

// note records a pass that the store has committed.
func (p *progress) note(backlog Backlog, chosen selection, derived []Derived) {
	if backlog.Listing == nil {
		return
	}
	if p.cursor, p.heldBack = chosen.through, 0; chosen.peek > 0 {
		p.peeked, p.peekedAt = chosen.peek, backlog.Through
	}
	for _, chunk := range backlog.Listing {
		if chunk.Position > chosen.through {
			p.heldBack += chunk.Count
		}
	}
	if p.derivedAt == nil {
		p.derivedAt = make(map[Bucket]Cursor)
	}
	for _, d := range derived {
		p.derivedAt[d.Bucket] = backlog.Through
	}
	if excess := len(p.derivedAt) - rememberedBuckets; excess > 0 {
		for _, bucket := range slices.Sorted(maps.Keys(p.derivedAt))[:excess] {
			delete(p.derivedAt, bucket)
		}
	}
}
