// Package wire is the compact record format of sightings, queues and the ledger.
//
// A record is its length, a bit mask of the fields that are not zero, and those
// fields in order. A type lists its fields once, for both directions. Fields may
// only be appended: older records then read as zero there, and older readers skip them.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

// ErrCorrupt is returned for bytes that are not a whole record.
var ErrCorrupt = errors.New("record is cut short or damaged")

// Record is a type that can be stored. The mask has room for 64 fields, and each further one takes a byte to say whether it is zero.
type Record interface {
	Fields(c *Codec)
}

// Codec writes or reads the fields of one record after another. The zero value is ready.
type Codec struct {
	reading bool
	mask    uint64
	bit     uint64
	out     []byte
	in      string
	broken  bool
}

// Append encodes r at the end of dst.
func (c *Codec) Append(dst []byte, r Record) []byte {
	*c = Codec{bit: 1, out: c.out[:0]}
	r.Fields(c)
	var mask [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(mask[:], c.mask)
	dst = binary.AppendUvarint(dst, uint64(n+len(c.out)))
	return append(append(dst, mask[:n]...), c.out...)
}

// Next decodes the first record of data into the zero value r and returns the rest.
// The strings of r share the memory of data.
func (c *Codec) Next(data string, r Record) (string, error) {
	*c = Codec{reading: true, bit: 1, in: data, out: c.out}
	body := c.take(c.uvarint())
	rest := c.in
	c.in = body
	c.mask = c.uvarint()
	r.Fields(c)
	if c.broken {
		return "", ErrCorrupt
	}
	return rest, nil
}

// roomPerRecord is more than most records take.
const roomPerRecord = 1024

// Encode returns the records of items, one after another.
func Encode[T Record](items []T) []byte {
	var c Codec
	var out []byte
	for i, item := range items {
		// Growing by a quarter, as append does, would copy a large result five times.
		if len(out) > cap(out)-roomPerRecord {
			out = slices.Grow(out, roomPerRecord+min(len(out)/max(i, 1)*(len(items)-i), 8*len(out)))
		}
		out = c.Append(out, item)
	}
	return out
}

// Decode is the inverse of Encode. The items share the memory of data.
func Decode[T any, P interface {
	*T
	Record
}](data string) ([]P, error) {
	var c Codec
	var items []P
	for data != "" {
		item := P(new(T))
		var err error
		if data, err = c.Next(data, item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// present moves to the next field and reports whether it is in the record.
func (c *Codec) present(set bool) bool {
	bit := c.bit
	if c.bit <<= 1; bit == 0 {
		return c.presentPastMask(set)
	}
	if set && !c.reading {
		c.mask |= bit
	}
	return c.mask&bit != 0
}

func (c *Codec) presentPastMask(set bool) bool {
	if c.reading {
		return c.in != "" && c.take(1) != "\x00"
	}
	var mark byte
	if set {
		mark = 1
	}
	c.out = append(c.out, mark)
	return set
}

func (c *Codec) uvarint() uint64 {
	var value uint64
	for i := 0; i < len(c.in) && i < binary.MaxVarintLen64; i++ {
		value |= uint64(c.in[i]&0x7f) << (7 * i)
		if c.in[i] < 0x80 {
			c.in = c.in[i+1:]
			return value
		}
	}
	c.broken = true
	return 0
}

func (c *Codec) take(n uint64) string {
	if n > uint64(len(c.in)) {
		c.broken = true
		return ""
	}
	taken := c.in[:n]
	c.in = c.in[n:]
	return taken
}

func (c *Codec) text(v *string) {
	if c.reading {
		*v = c.take(c.uvarint())
	} else {
		c.out = append(binary.AppendUvarint(c.out, uint64(len(*v))), *v...)
	}
}

// Bool is a field that takes no space beyond its bit.
func (c *Codec) Bool(v *bool) {
	if set := c.present(*v); c.reading {
		*v = set
	}
}

// Int is an integer field.
func (c *Codec) Int(v *int64) {
	switch {
	case !c.present(*v != 0):
	case c.reading:
		*v = int64(c.uvarint())
	default:
		c.out = binary.AppendUvarint(c.out, uint64(*v))
	}
}

// Duration is a duration field.
func (c *Codec) Duration(v *time.Duration) { c.Int((*int64)(v)) }

// String is a text field.
func (c *Codec) String(v *string) {
	if c.present(*v != "") {
		c.text(v)
	}
}

// Strings is a field that holds a list of texts.
func (c *Codec) Strings(v *[]string) {
	if !c.present(len(*v) > 0) {
		return
	}
	if c.reading {
		n := c.uvarint()
		if n > uint64(len(c.in)) {
			c.broken = true
			return
		}
		*v = make([]string, n)
	} else {
		c.out = binary.AppendUvarint(c.out, uint64(len(*v)))
	}
	for i := range *v {
		c.text(&(*v)[i])
	}
}

// ID is a field of fixed size, such as a trace id.
func (c *Codec) ID(v []byte) {
	var set byte
	for _, b := range v {
		set |= b
	}
	switch {
	case !c.present(set != 0):
	case c.reading:
		copy(v, c.take(uint64(len(v))))
	default:
		c.out = append(c.out, v...)
	}
}
