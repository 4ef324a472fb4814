// Package split measures an OTLP trace request without decoding it, and cuts it into smaller requests.
//
// Its measure is weight: an estimate of the bytes that the pipeline holds for the decoded spans.
// The size on the wire is no such estimate, as an empty span has two bytes there.
package split

import (
	"errors"
	"fmt"
)

const (
	// entryWeight is for an entry of any list, such as an attribute, an event or an array's value.
	entryWeight = 96
	spanWeight  = 512
	// A span cannot be cut, so these bound the largest piece. Both count its resource and scope too.
	maxSpanBytes   = 64 << 20
	maxSpanEntries = 100_000
)

// ErrTooLarge marks a request that is past a limit. Any other error of Weigh means that it is malformed.
var ErrTooLarge = errors.New("the export is too large")

// Limits bound one request.
type Limits struct {
	// Spans also counts each resource or scope that has none.
	Spans  int
	Weight int
}

// A level is a message on the way from the request to a span. Each holds a list of the next.
type level int

const (
	requestLevel level = iota
	resourceLevel
	scopeLevel
	spanLevel
)

// Format is an encoding of OTLP.
type Format interface {
	// measure takes one pass over a request.
	measure(request []byte, limits Limits) (tally, error)

	// The rest is for cutting a request that has been measured.

	// own returns the fields of a message other than its list of the next level, and their size.
	own(message []byte, at level) (fields []byte, size size)
	children(message []byte, at level, visit func(child []byte) error) error
	appendPart(dst []byte, p *part, at level) []byte
}

type size struct{ bytes, entries int }

func (s size) plus(more size) size { return size{s.bytes + more.bytes, s.entries + more.entries} }
func (s size) weight() int         { return s.bytes + s.entries*entryWeight }

// tally sums up the leaves of a message. A leaf is a span, or a message above it that has no children.
type tally struct {
	leaves, weight int
	largest        size
}

func (t *tally) add(child tally, limits Limits) error {
	t.leaves, t.weight = t.leaves+child.leaves, t.weight+child.weight
	t.largest = size{max(t.largest.bytes, child.largest.bytes), max(t.largest.entries, child.largest.entries)}
	return t.check(limits)
}

// under charges every leaf for the message's own fields, because the pipeline copies a resource and scope when it parts their spans by trace.
func (t tally) under(own size) tally {
	if t.leaves == 0 {
		t.leaves, t.weight = 1, spanWeight
	}
	return tally{t.leaves, t.weight + t.leaves*own.weight(), t.largest.plus(own)}
}

func (t *tally) check(limits Limits) error {
	switch {
	case t.leaves > limits.Spans:
		return fmt.Errorf("%w: it has more than %d spans", ErrTooLarge, limits.Spans)
	case t.largest.bytes > maxSpanBytes:
		return fmt.Errorf("%w: one span, with its resource and scope, has more than %d MiB", ErrTooLarge, maxSpanBytes>>20)
	case t.largest.entries > maxSpanEntries:
		return fmt.Errorf("%w: one span, with its resource and scope, has more than %d attributes, events, links and values", ErrTooLarge, maxSpanEntries)
	case t.weight > limits.Weight:
		return fmt.Errorf("%w: decoded, it would take more than %d MiB", ErrTooLarge, limits.Weight>>20)
	}
	return nil
}

// Weigh returns the weight of a request. It stops at the first limit that is passed.
func Weigh(format Format, request []byte, limits Limits) (int, error) {
	t, err := format.measure(request, limits)
	if err != nil {
		return 0, err
	}
	return t.weight, t.check(limits)
}
