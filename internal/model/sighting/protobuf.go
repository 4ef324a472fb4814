package sighting

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/internal/disk/wire"
)

// Generated code would copy every string, and allocate every message by itself.
// This codec decodes in place, and the strings share the memory of the input.

// field is one field of a protobuf message. Exactly one of its accessors is set.
type field[T any] struct {
	number protowire.Number

	text    func(*T) *string
	integer func(*T) *int64
	flag    func(*T) *bool
	id      func(*T) []byte
	texts   func(*T) *[]string
	nested  *nested[T]
}

// nested is a field of T that is a message itself.
type nested[T any] struct {
	append func(dst []byte, number protowire.Number, from *T) []byte
	decode func(data string, into *T) error
}

func nest[T, Inner any](inner *message[Inner], of func(*T) *Inner) *nested[T] {
	return &nested[T]{
		append: func(dst []byte, number protowire.Number, from *T) []byte {
			whole := inner.appendNested(dst, number, of(from))
			if empty := protowire.SizeTag(number) + protowire.SizeBytes(0); len(whole) == len(dst)+empty {
				return whole[:len(dst)]
			}
			return whole
		},
		decode: func(data string, into *T) error { return inner.decode(data, of(into)) },
	}
}

func (f *field[T]) tag() uint64 {
	if f.integer != nil || f.flag != nil {
		return protowire.EncodeTag(f.number, protowire.VarintType)
	}
	return protowire.EncodeTag(f.number, protowire.BytesType)
}

// message encodes and decodes a T.
type message[T any] struct {
	fields []field[T]
	byTag  []*field[T]
}

func newMessage[T any](fields []field[T]) *message[T] {
	m := &message[T]{fields: fields}
	for i := range fields {
		tag := int(fields[i].tag())
		m.byTag = append(m.byTag, make([]*field[T], max(0, tag+1-len(m.byTag)))...)
		m.byTag[tag] = &fields[i]
	}
	return m
}

// append leaves out the fields that are zero, as proto3 does.
func (m *message[T]) append(dst []byte, from *T) []byte {
	for i := range m.fields {
		switch f := &m.fields[i]; {
		case f.text != nil:
			if text := *f.text(from); text != "" {
				dst = appendText(dst, f.number, text)
			}
		case f.integer != nil:
			dst = appendInteger(dst, f.number, uint64(*f.integer(from)))
		case f.flag != nil:
			dst = appendInteger(dst, f.number, protowire.EncodeBool(*f.flag(from)))
		case f.id != nil:
			if id := f.id(from); slices.Max(id) != 0 {
				dst = protowire.AppendBytes(protowire.AppendTag(dst, f.number, protowire.BytesType), id)
			}
		case f.texts != nil:
			for _, text := range *f.texts(from) {
				dst = appendText(dst, f.number, text)
			}
		default:
			dst = f.nested.append(dst, f.number, from)
		}
	}
	return dst
}

// appendNested appends the message as a field of another.
func (m *message[T]) appendNested(dst []byte, number protowire.Number, from *T) []byte {
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	start := len(dst)
	dst = m.append(dst, from)
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...)
}

func appendText(dst []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), text)
}

func appendInteger(dst []byte, number protowire.Number, value uint64) []byte {
	if value == 0 {
		return dst
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), value)
}

// decode skips unknown fields.
func (m *message[T]) decode(data string, into *T) error {
	for data != "" {
		tag, number, body, rest := nextField(data)
		if tag == 0 {
			return wire.ErrCorrupt
		}
		data = rest
		if tag >= uint64(len(m.byTag)) {
			continue
		}
		switch f := m.byTag[tag]; {
		case f == nil:
		case f.text != nil:
			*f.text(into) = body
		case f.integer != nil:
			*f.integer(into) = int64(number)
		case f.flag != nil:
			*f.flag(into) = protowire.DecodeBool(number)
		case f.id != nil:
			id := f.id(into)
			if body != "" && len(body) != len(id) {
				return wire.ErrCorrupt
			}
			copy(id, body)
		case f.texts != nil:
			texts := f.texts(into)
			if *texts == nil {
				*texts = make([]string, 0, 1+countLeading(rest, tag))
			}
			*texts = append(*texts, body)
		default:
			if err := f.nested.decode(body, into); err != nil {
				return err
			}
		}
	}
	return nil
}

// countLeading returns how many fields with the tag data begins with.
func countLeading(data string, wanted uint64) (count int) {
	for tag, _, _, rest := nextField(data); tag == wanted; tag, _, _, rest = nextField(rest) {
		count++
	}
	return count
}

// nextField takes the first field off data. A varint comes back as number, and a length-delimited
// value as body. The tag is 0 when data does not begin with a whole field.
func nextField(data string) (tag, number uint64, body, rest string) {
	tag, data = nextVarint(data)
	fieldNumber, wireType := protowire.DecodeTag(tag)
	if data == "" || !fieldNumber.IsValid() {
		return 0, 0, "", ""
	}
	if wireType != protowire.VarintType && wireType != protowire.BytesType {
		n := protowire.ConsumeFieldValue(fieldNumber, wireType, []byte(data))
		if n < 0 {
			return 0, 0, "", ""
		}
		return tag, 0, "", data[n:]
	}
	number, rest = nextVarint(data)
	switch {
	case len(rest) == len(data):
	case wireType == protowire.VarintType:
		return tag, number, "", rest
	case number <= uint64(len(rest)):
		return tag, 0, rest[:number], rest[number:]
	}
	return 0, 0, "", ""
}

// nextVarint returns 0 and all of data when that does not begin with a varint.
func nextVarint(data string) (value uint64, rest string) {
	if data != "" && data[0] < 0x80 {
		return uint64(data[0]), data[1:]
	}
	value, n := protowire.ConsumeVarint([]byte(data[:min(len(data), binary.MaxVarintLen64)]))
	return value, data[max(n, 0):]
}
