package split

import (
	"bytes"
	"encoding/json"
	"errors"
)

// JSON is OTLP's JSON. All but validate take the text to be valid.
type JSON struct{}

// childKeys are the two spellings that the decoder takes. A key that is written with escapes is weighed and never cut.
var childKeys = [spanLevel][2]string{
	{`"resourceSpans"`, `"resource_spans"`}, {`"scopeSpans"`, `"scope_spans"`}, {`"spans"`, `"spans"`},
}

// ValidateJSON refuses JSON on which the receiver's decoder would recurse until the stack overflows, which no one can recover from.
// Counting brackets is not enough, as that decoder also descends on a misplaced comma. json.Valid is strict and stops at 10,000 levels.
func ValidateJSON(body []byte) error {
	if !json.Valid(body) {
		return errors.New("the body is not JSON, or is nested more than 10,000 deep")
	}
	return nil
}

func (JSON) validate(request []byte) error { return ValidateJSON(request) }

// skipSeparators returns b from its next value, key or closing bracket.
func skipSeparators(b []byte) []byte {
	for len(b) > 0 && (b[0] <= ' ' || b[0] == ',' || b[0] == ':') {
		b = b[1:]
	}
	return b
}

// skipValue returns what follows the value that b starts with, and the count of entries in its arrays.
func skipValue(b []byte) (rest []byte, entries int) {
	switch open := b[0]; open {
	case '"':
		for end := 0; ; {
			end += 1 + bytes.IndexByte(b[end+1:], '"')
			backslashes := 0
			for b[end-1-backslashes] == '\\' {
				backslashes++
			}
			if backslashes%2 == 0 {
				return b[end+1:], 0
			}
		}
	case '{', '[':
		for b = skipSeparators(b[1:]); b[0] != '}' && b[0] != ']'; b = skipSeparators(b) {
			var inner int
			if b, inner = skipValue(b); open == '[' {
				inner++
			}
			entries += inner
		}
		return b[1:], entries
	}
	for len(b) > 0 && b[0] != ',' && b[0] != '}' && b[0] != ']' {
		b = b[1:]
	}
	return b, 0
}

// members visits an object's members. list is the value of a member that holds the next level, and else nil.
func members(object []byte, at level, visit func(member, list []byte, entries int) error) error {
	b := skipSeparators(object)
	if b[0] != '{' {
		if b[0] == 'n' {
			return nil
		}
		return errors.New("the body is not OTLP in JSON: an object is expected")
	}
	for b = skipSeparators(b[1:]); b[0] != '}'; b = skipSeparators(b) {
		afterKey, _ := skipValue(b)
		key, value := b[:len(b)-len(afterKey)], skipSeparators(afterKey)
		rest, entries := skipValue(value)
		if value[0] != '[' || string(key) != childKeys[at][0] && string(key) != childKeys[at][1] {
			value = nil
		}
		if err := visit(b[:len(b)-len(rest)], value, entries); err != nil {
			return err
		}
		b = rest
	}
	return nil
}

func (JSON) spanEntries(span []byte) (int, error) {
	_, entries := skipValue(span)
	return entries, nil
}

func (JSON) ownFields(message []byte, at level, visit func([]byte, int) error) error {
	return members(message, at, func(member, list []byte, entries int) error {
		if list != nil {
			return nil
		}
		return visit(member, entries)
	})
}

func (JSON) children(message []byte, at level, visit func([]byte) error) error {
	return members(message, at, func(_, list []byte, _ int) error {
		if list == nil {
			return nil
		}
		for b := skipSeparators(list[1:]); b[0] != ']'; {
			rest, _ := skipValue(b)
			if err := visit(b[:len(b)-len(rest)]); err != nil {
				return err
			}
			b = skipSeparators(rest)
		}
		return nil
	})
}

func (JSON) appendField(own, field []byte) []byte { return append(append(own, field...), ',') }

func (f JSON) appendPart(dst []byte, p *part, at level) []byte {
	if at == spanLevel {
		return append(dst, p.own...)
	}
	dst = append(append(dst, '{'), p.own...)
	dst = append(append(dst, childKeys[at][0]...), ":["...)
	for i, child := range p.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = f.appendPart(dst, child, at+1)
	}
	return append(dst, "]}"...)
}
