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
	levelKinds = [spanLevel]kind{exportRequest, resourceSpans, scopeSpans}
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
		// Most fields have a tag and a length of one byte each.
		if len(b) > 1 && b[0]&0x87 == byte(protowire.BytesType) && b[1] < 0x80 {
			number, start, end = protowire.Number(b[0]>>3), 2, 2+int(b[1])
		} else {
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
		if f.kind <= opaque || f.kind == keyValue && isShortText(content) {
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

// isShortText recognizes the commonest KeyValue, a key and a string of under 128 bytes together, and so spares two calls.
func isShortText(b []byte) bool {
	const firstField, secondField = 0x0a, 0x12
	if len(b) < 6 || len(b) >= 0x80 || b[0] != firstField {
		return false
	}
	value := b[min(2+int(b[1]), len(b)):]
	return len(value) >= 4 && value[0] == secondField && int(value[1]) == len(value)-2 && value[2] == firstField && int(value[3]) == len(value)-4
}

func (Proto) validate([]byte) error { return nil } // walking does

func (Proto) spanEntries(message []byte) (int, error) { return countEntries(message, span, 0) }

func (Proto) ownFields(b []byte, at level, visit func([]byte, int) error) error {
	for len(b) > 0 {
		number, _, end := nextField(b)
		if end < 0 {
			return errNotProto
		}
		if number != childField[at] {
			entries, err := countEntries(b[:end], levelKinds[at], 0)
			if err != nil {
				return err
			}
			if err := visit(b[:end], entries); err != nil {
				return err
			}
		}
		b = b[end:]
	}
	return nil
}

func (Proto) children(b []byte, at level, visit func([]byte) error) error {
	for len(b) > 0 {
		number, start, end := nextField(b)
		if end < 0 {
			return errNotProto
		}
		if number == childField[at] {
			if err := visit(b[start:end]); err != nil {
				return err
			}
		}
		b = b[end:]
	}
	return nil
}

func (Proto) appendField(own, field []byte) []byte { return append(own, field...) }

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
