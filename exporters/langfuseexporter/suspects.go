package langfuseexporter

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// maxSuspects bounds the memory of failures. Forgetting one only delays its verdict.
	maxSuspects = 1 << 16
	// proofLasts is how long a delivery counts as proof that the project takes spans.
	proofLasts = 2 * time.Minute
)

type spanKey struct {
	trace pcommon.TraceID
	span  pcommon.SpanID
}

func keyOf(p placed) spanKey { return spanKey{p.span.TraceID(), p.span.SpanID()} }

// failures is what is known of one span. Both times are zero if it has only led a batch that failed.
type failures struct {
	// first is when it first failed alone. Later failures leave it, or they would outdate a delivery that came between.
	first time.Time
	// last is when narrowing last ended at it.
	last time.Time
}

// suspects is what one project's consumers know together about answers that could be an outage or a span's fault.
type suspects struct {
	mu     sync.Mutex
	failed map[spanKey]failures
	// proof is when the latest request that delivered spans began. doubt is the first setback since.
	proof, doubt time.Time
}

func (s *suspects) note(p placed, f failures) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed == nil || len(s.failed) >= maxSuspects {
		s.failed = make(map[spanKey]failures)
	}
	s.failed[keyOf(p)] = f
}

func (s *suspects) lookUp(p placed) (f failures, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, known = s.failed[keyOf(p)]
	return f, known
}

// separate takes out the spans that have failed alone, so that they do not spoil another batch.
func (s *suspects) separate(spans []placed) (others, lone []placed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failed) == 0 {
		return spans, nil
	}
	for _, p := range spans {
		if s.failed[keyOf(p)].last.IsZero() {
			others = append(others, p)
		} else {
			lone = append(lone, p)
		}
	}
	return others, lone
}

func (s *suspects) forget(spans []placed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(spans) && len(s.failed) > 0; i++ {
		delete(s.failed, keyOf(spans[i]))
	}
}

func (s *suspects) prove(began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if began.After(s.proof) {
		s.proof, s.doubt = began, time.Time{}
	}
}

// provenSince reports whether spans were delivered after t, and lately.
func (s *suspects) provenSince(t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proof.After(t) && time.Since(s.proof) < proofLasts
}

// inDoubtFor notes a setback, and returns how long there have been only setbacks.
func (s *suspects) inDoubtFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.doubt.IsZero() {
		s.doubt = time.Now()
	}
	return time.Since(s.doubt)
}
