package ingestextension

import (
	"context"
	"math/bits"
	"sync"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/admission"
	"github.com/gputoll/gputoll/extensions/ingestextension/internal/split"
)

const (
	defaultMaxRequestBytes = 128 << 20
	defaultMaxSpans        = 100_000

	// Bodies up to smallBody have a budget of their own, which large ones cannot use up.
	smallBody, smallBudget = 4 << 20, 64 << 20
	// A request that weighs more than pieceWeight is decoded in pieces.
	pieceWeight, decodeBudget = 8 << 20, 48 << 20
	// maxExpansion is the weight that a request may have, as a multiple of max_request_bytes. Real spans weigh up to thrice their bytes.
	maxExpansion = 4
)

// limiter bounds the memory of the exports in flight, on all receivers that name the extension.
type limiter struct {
	maxBytes int
	limits   split.Limits
	// small and large are for bodies as bytes, and decoding for the pieces that are in the pipeline.
	small, large, decoding *admission.Budget
}

func newLimiter(maxBytes, maxSpans int) *limiter {
	return &limiter{
		maxBytes: maxBytes,
		limits:   split.Limits{Spans: maxSpans, Weight: maxExpansion * max(maxBytes, defaultMaxRequestBytes)},
		small:    admission.NewBudget(smallBudget),
		large:    admission.NewBudget(largeBudget(maxBytes)),
		decoding: admission.NewBudget(decodeBudget),
	}
}

func largeBudget(maxBytes int) int { return maxBytes + 32<<20 }

// reserve waits for room for a body, and for the state of its decompressor.
func (l *limiter) reserve(ctx context.Context, body, state int, evict func()) (*admission.Lease, error) {
	if body <= smallBody && body+state <= smallBudget/2 {
		return l.small.Acquire(ctx, body+state, evict)
	}
	return l.large.Acquire(ctx, min(body+state, largeBudget(l.maxBytes)), evict)
}

// deliver checks the whole request against the limits, and then has it consumed one piece at a time.
func (l *limiter) deliver(ctx context.Context, format split.Format, request []byte, consume func(piece []byte) error) error {
	weight, err := split.Weigh(format, request, l.limits)
	if err != nil {
		return err
	}
	emit := func(piece []byte, weight int) error {
		// One huge span leaves room for ordinary pieces, and none for a second.
		lease, err := l.decoding.Acquire(ctx, min(weight, decodeBudget-2*pieceWeight), nil)
		if err != nil {
			return err
		}
		defer lease.Release()
		return consume(piece)
	}
	if weight <= pieceWeight {
		return emit(request, weight)
	}
	return split.Cut(format, request, pieceWeight, emit)
}

// buffers has a pool for each power of two up to 16 MiB. Larger bodies are too rare to keep memory for.
var buffers [25]sync.Pool

func getBuffer(size int) []byte {
	class := bits.Len(uint(max(size, 1) - 1))
	if class >= len(buffers) {
		return make([]byte, 0, size)
	}
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return make([]byte, 0, 1<<class)
}

func putBuffer(b []byte) {
	if class := bits.Len(uint(cap(b) - 1)); class < len(buffers) {
		buffers[class].Put(&b)
	}
}
