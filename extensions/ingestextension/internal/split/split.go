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
	validate(request []byte) error
	// ownFields visits the fields of a message other than its list of the next level, with the count of list entries in each.
	ownFields(message []byte, at level, visit func(field []byte, entries int) error) error
	children(message []byte, at level, visit func(child []byte) error) error
	spanEntries(span []byte) (int, error)
	appendField(own, field []byte) []byte
	appendPart(dst []byte, p *part, at level) []byte
}

// part is a message with those of its children that are in the current piece. A span is all own.
type part struct {
	own      []byte
	children []*part
}

type size struct{ bytes, entries int }

func (s *size) add(bytes, entries int) error {
	s.bytes, s.entries = s.bytes+bytes, s.entries+entries
	switch {
	case s.bytes > maxSpanBytes:
		return fmt.Errorf("%w: one span, with its resource and scope, has more than %d MiB", ErrTooLarge, maxSpanBytes>>20)
	case s.entries > maxSpanEntries:
		return fmt.Errorf("%w: one span, with its resource and scope, has more than %d attributes, events, links and values", ErrTooLarge, maxSpanEntries)
	}
	return nil
}

// walker visits each leaf: a span, or a message above it that has no children.
type walker struct {
	format Format
	// path holds the messages that lead to the leaf. It is kept only when cutting.
	path    [spanLevel + 1]*part
	cutting bool
	leaf    func(at level, weight int) error
}

// walk charges every span for its resource and scope, because the pipeline copies them when it parts spans by trace.
func (w *walker) walk(message []byte, at level, total size) error {
	own, isLeaf := message, true
	if at == spanLevel {
		entries, err := w.format.spanEntries(message)
		if err != nil {
			return err
		}
		if err := total.add(len(message), entries); err != nil {
			return err
		}
	} else {
		own = nil
		if err := w.format.ownFields(message, at, func(field []byte, entries int) error {
			err := total.add(len(field), entries)
			if w.cutting && err == nil {
				own = w.format.appendField(own, field)
			}
			return err
		}); err != nil {
			return err
		}
	}
	if w.cutting {
		w.path[at] = &part{own: own}
	}
	if at < spanLevel {
		var err error
		if isLeaf, err = w.walkChildren(message, at, total); err != nil {
			return err
		}
	}
	if !isLeaf {
		return nil
	}
	return w.leaf(at, spanWeight+total.bytes+total.entries*entryWeight)
}

func (w *walker) walkChildren(message []byte, at level, total size) (none bool, err error) {
	none = true
	err = w.format.children(message, at, func(child []byte) error {
		none = false
		return w.walk(child, at+1, total)
	})
	return none, err
}

// Weigh returns the weight of a request. It stops at the first limit that is passed.
func Weigh(format Format, request []byte, limits Limits) (int, error) {
	if err := format.validate(request); err != nil {
		return 0, err
	}
	var spans, total int
	w := walker{format: format, leaf: func(_ level, weight int) error {
		spans, total = spans+1, total+weight
		switch {
		case spans > limits.Spans:
			return fmt.Errorf("%w: it has more than %d spans", ErrTooLarge, limits.Spans)
		case total > limits.Weight:
			return fmt.Errorf("%w: decoded, it would take more than %d MiB", ErrTooLarge, limits.Weight>>20)
		}
		return nil
	}}
	err := w.walk(request, requestLevel, size{})
	return total, err
}

// Cut passes on a request that Weigh has accepted, in order, as requests of at most maxWeight or of one span.
// A piece is valid until emit returns.
func Cut(format Format, request []byte, maxWeight int, emit func(piece []byte, weight int) error) error {
	var (
		w      = walker{format: format, cutting: true}
		open   [spanLevel + 1]*part // the path of the last leaf in the piece
		weight int
		piece  []byte
	)
	flush := func() error {
		piece = format.appendPart(piece[:0], open[requestLevel], requestLevel)
		err := emit(piece, weight)
		for _, p := range open {
			if p != nil {
				p.children = nil
			}
		}
		clear(open[:])
		weight = 0
		return err
	}
	w.leaf = func(at level, more int) error {
		if weight > 0 && weight+more > maxWeight {
			if err := flush(); err != nil {
				return err
			}
		}
		for i, p := range w.path[:at+1] {
			if open[i] != p && i > 0 {
				open[i-1].children = append(open[i-1].children, p)
			}
			open[i] = p
		}
		weight += more
		return nil
	}
	if err := w.walk(request, requestLevel, size{}); err != nil {
		return err
	}
	return flush()
}
