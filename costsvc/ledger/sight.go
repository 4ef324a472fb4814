package ledger

import "math"

// overhang is the first moments of an open bucket, which are seen with the one before so that the calls on their border are whole.
const overhang = innerMargin

// sight is the times before which a chunk's sightings must end for earlier passes to have seen them, and for this one to see them.
type sight struct{ known, visible int64 }

// sightOf hides what the pass leaves for later. It could take an engine span for lone whose call is on its way, and no later pass would know.
func (p *pass) sightOf(chunk Chunk) (s sight) {
	switch {
	case !p.due[chunk.Bucket] || chunk.Position <= max(p.cache.backlog.After, p.progress.derivedAt[chunk.Bucket]):
		s.known = math.MaxInt64
	case chunk.Bucket == p.progress.peeked && chunk.Position <= p.progress.peekedAt:
		s.known = chunk.Bucket.Start() + overhang
	}
	switch s.visible = s.known; {
	case !p.chosen.open[chunk.Bucket]:
		s.visible = math.MaxInt64
	case chunk.Bucket == p.chosen.peek:
		s.visible = max(s.known, chunk.Bucket.Start()+overhang)
	}
	return s
}
