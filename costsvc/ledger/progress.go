package ledger

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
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
}

// selection is the part of a backlog that a pass settles.
type selection struct {
	buckets []Bucket
	// open are the buckets that are left for later, and through is the position before their first chunk.
	open    map[Bucket]bool
	through Cursor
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
	return chosen
}

// note records a pass that the store has committed.
func (p *progress) note(backlog Backlog, through Cursor, derived []Derived) {
	if backlog.Listing == nil {
		return
	}
	p.cursor, p.heldBack = through, 0
	for _, chunk := range backlog.Listing {
		if chunk.Position > through {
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

// logged is a sighting with the position of its chunk.
type logged struct {
	*sighting.Sighting
	position Cursor
}

// dropUnchanged takes out of the buckets those in which the sightings make the same requests now as they did when the bucket was derived.
// What may have changed reaches a minute back, and what has changed hardly ever does.
func (p *progress) dropUnchanged(buckets map[Bucket]bool, sightings []logged, now match.Result) {
	bySnapshot := make(map[Cursor][]Bucket)
	for bucket := range buckets {
		if snapshot := p.derivedAt[bucket]; snapshot > 0 {
			bySnapshot[snapshot] = append(bySnapshot[snapshot], bucket)
		}
	}
	for snapshot, candidates := range bySnapshot {
		var earlier []*sighting.Sighting
		for _, s := range sightings {
			if s.position <= snapshot {
				earlier = append(earlier, s.Sighting)
			}
		}
		slices.Sort(candidates)
		within := stretchesOf(candidates)
		before, after := requestsIn(match.Resolve(earlier), within), requestsIn(now, within)
		for _, bucket := range candidates {
			if bytes.Equal(Derive(bucket, before[bucket]).Requests, Derive(bucket, after[bucket]).Requests) {
				delete(buckets, bucket)
			}
		}
	}
}
