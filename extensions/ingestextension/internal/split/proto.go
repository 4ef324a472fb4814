package split

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Proto is binary protobuf.
type Proto struct{}

// maxProtoDepth only guards this package's stack. The decoder's own limit is lower.
const maxProtoDepth = 128

var (
	errNotProto  = errors.New("the body is not OTLP in protobuf")
	errProtoDeep = errors.New("proto: exceeded max recursion depth")
)

// A kind is a message of opentelemetry-proto, as far as its lists go.
type kind uint8

const (
	scalar kind = iota
	opaque      // holds no list
	exportRequest
	resourceSpans
	resource
	entityRef
	scopeSpans
	scope
	span
	event
	link
	keyValue
	anyValue
	arrayValue
	keyValueList
	kinds
)

type field struct {
	kind kind
	// entries is 1 for a repeated field.
	entries uint8
}

// deprecatedScopeSpans is a field of ResourceSpans that the decoder still reads. It is weighed and never cut.
const deprecatedScopeSpans = 1000

var (
	schema = [kinds][16]field{
		resourceSpans: {1: {resource, 0}},
		resource:      {1: {keyValue, 1}, 3: {entityRef, 1}},
		entityRef:     {3: {opaque, 1}, 4: {opaque, 1}},
		scopeSpans:    {1: {scope, 0}, 2: {span, 1}},
		scope:         {3: {keyValue, 1}},
		span:          {9: {keyValue, 1}, 11: {event, 1}, 13: {link, 1}},
		event:         {3: {keyValue, 1}},
		link:          {4: {keyValue, 1}},
		keyValue:      {2: {anyValue, 0}},
		anyValue:      {5: {arrayValue, 0}, 6: {keyValueList, 0}},
		arrayValue:    {1: {anyValue, 1}},
		keyValueList:  {1: {keyValue, 1}},
	}
	levelKinds = [...]kind{exportRequest, resourceSpans, scopeSpans, span}
	childField = [spanLevel]protowire.Number{1, 2, 2}
)

// nextField returns the first field's number and end, and where its content starts. Only a length-delimited
// field has a number here. The end is negative for a malformed field, and for a group, which OTLP does not have.
func nextField(b []byte) (number protowire.Number, start, end int) {
	number, wireType, start := protowire.ConsumeTag(b)
	if start < 0 || wireType == protowire.StartGroupType {
		return 0, 0, -1
	}
	n := protowire.ConsumeFieldValue(number, wireType, b[start:])
	if n < 0 {
		return 0, 0, -1
	}
	if end = start + n; wireType != protowire.BytesType {
		return 0, end, end
	}
	_, n = protowire.ConsumeVarint(b[start:])
	return number, start + n, end
}

// countEntries counts the entries of all lists in a message. It may stop once they are too many for a span.
func countEntries(b []byte, of kind, depth int) (entries int, err error) {
	if depth > maxProtoDepth {
		return 0, errProtoDeep
	}
	for len(b) > 0 && entries <= maxSpanEntries {
		var number protowire.Number
		var start, end int
		// Most fields have a tag of one byte and a length of one or two.
		switch {
		case len(b) > 1 && b[0]&0x87 == byte(protowire.BytesType) && b[1] < 0x80:
			number, start, end = protowire.Number(b[0]>>3), 2, 2+int(b[1])
		case len(b) > 2 && b[0]&0x87 == byte(protowire.BytesType) && b[2] < 0x80:
			number, start, end = protowire.Number(b[0]>>3), 3, 3+int(b[1]&0x7f)+int(b[2])<<7
		default:
			number, start, end = nextField(b)
		}
		if end < 0 || end > len(b) {
			return 0, errNotProto
		}
		content := b[start:end]
		b = b[end:]
		var f field
		if int(number) < len(schema[of]) {
			f = schema[of][number]
		} else if of == resourceSpans && number == deprecatedScopeSpans {
			f = field{scopeSpans, 1}
		}
		entries += int(f.entries)
		if f.kind <= opaque || f.kind == keyValue && isScalarPair(content) {
			continue
		}
		inner, err := countEntries(content, f.kind, depth+1)
		if err != nil {
			return 0, err
		}
		entries += inner
	}
	return entries, nil
}

// isScalarPair recognizes the commonest KeyValue, a short key and then a string or a small number, and so spares two calls.
func isScalarPair(b []byte) bool {
	const key, value, text = 0x0a, 0x12, 0x0a // tags
	if len(b) < 2 || b[0] != key || b[1] >= 0x80 {
		return false
	}
	b, ok := onlyField(b[min(2+int(b[1]), len(b)):], value)
	if !ok {
		return false
	}
	if len(b) < 4 { // too short for a list with an entry
		return true
	}
	_, ok = onlyField(b, text)
	return ok
}

// onlyField returns the content of b if that is one field with the given tag, of under 16 KiB.
func onlyField(b []byte, tag byte) ([]byte, bool) {
	switch {
	case len(b) < 3 || b[0] != tag:
		return nil, false
	case b[1] < 0x80:
		return b[2:], int(b[1]) == len(b)-2
	}
	return b[3:], b[2] < 0x80 && int(b[1]&0x7f)|int(b[2])<<7 == len(b)-3
}

func (Proto) measure(request []byte, limits Limits) (tally, error) {
	return measureProto(request, requestLevel, limits)
}

func measureProto(b []byte, at level, limits Limits) (t tally, err error) {
	if at == spanLevel {
		entries, err := countEntries(b, span, 0)
		return t.under(size{len(b), entries}), err
	}
	var own size
	for len(b) > 0 && own.entries <= maxSpanEntries {
		number, start, end := nextField(b)
		if end < 0 {
			return t, errNotProto
		}
		if number == childField[at] {
			var child tally
			if child, err = measureProto(b[start:end], at+1, limits); err == nil {
				err = t.add(child, limits)
			}
		} else {
			var entries int
			entries, err = countEntries(b[:end], levelKinds[at], 0)
			own = own.plus(size{end, entries})
		}
		if err != nil {
			return t, err
		}
		b = b[end:]
	}
	return t.under(own), nil
}

func (Proto) own(b []byte, at level) ([]byte, size) {
	fields := b
	if at < spanLevel {
		for fields = nil; len(b) > 0; {
			number, _, end := nextField(b)
			if number != childField[at] {
				fields = append(fields, b[:end]...)
			}
			b = b[end:]
		}
	}
	entries, _ := countEntries(fields, levelKinds[at], 0) // measure has reported any error
	return fields, size{len(fields), entries}
}

func (Proto) children(b []byte, at level, visit func([]byte) error) error {
	for len(b) > 0 {
		number, start, end := nextField(b)
		if number == childField[at] {
			if err := visit(b[start:end]); err != nil {
				return err
			}
		}
		b = b[end:]
	}
	return nil
}

func (f Proto) appendPart(dst []byte, p *part, at level) []byte {
	dst = append(dst, p.own...)
	for _, child := range p.children {
		dst = protowire.AppendTag(dst, childField[at], protowire.BytesType)
		dst = f.appendPart(binary.AppendUvarint(dst, uint64(protoSize(child))), child, at+1)
	}
	return dst
}

func protoSize(p *part) int {
	n := len(p.own)
	for _, child := range p.children {
		n += 1 + protowire.SizeBytes(protoSize(child))
	}
	return n
}
