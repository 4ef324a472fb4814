package split

import (
	"bytes"
	"encoding/json"
	"errors"
)

// JSON is OTLP's JSON. Once measure has validated the text, nothing here checks it again.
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

// member returns the text from the value of the member that b starts with, and whether that is the list of the next level.
func member(b []byte, at level) (value []byte, isList bool) {
	afterKey, _ := skipValue(b)
	key, value := b[:len(b)-len(afterKey)], skipSeparators(afterKey)
	return value, value[0] == '[' && (string(key) == childKeys[at][0] || string(key) == childKeys[at][1])
}

func (JSON) measure(request []byte, limits Limits) (tally, error) {
	if err := ValidateJSON(request); err != nil {
		return tally{}, err
	}
	_, t, err := measureJSON(skipSeparators(request), requestLevel, limits)
	return t, err
}

// measureJSON measures the value that b starts with.
func measureJSON(b []byte, at level, limits Limits) (rest []byte, t tally, err error) {
	if b[0] != '{' && b[0] != 'n' {
		return nil, t, errors.New("the body is not OTLP in JSON: an object is expected")
	}
	if at == spanLevel || b[0] == 'n' {
		rest, entries := skipValue(b)
		return rest, t.under(size{len(b) - len(rest), entries}), nil
	}
	var own size
	for b = skipSeparators(b[1:]); b[0] != '}'; b = skipSeparators(b) {
		value, isList := member(b, at)
		if !isList {
			rest, entries := skipValue(value)
			own, b = own.plus(size{len(b) - len(rest), entries}), rest
			continue
		}
		for b = skipSeparators(value[1:]); b[0] != ']'; b = skipSeparators(b) {
			var child tally
			if b, child, err = measureJSON(b, at+1, limits); err == nil {
				err = t.add(child, limits)
			}
			if err != nil {
				return nil, t, err
			}
		}
		b = b[1:]
	}
	return b[1:], t.under(own), nil
}

// own ends each member with a comma.
func (JSON) own(message []byte, at level) (fields []byte, own size) {
	if at == spanLevel {
		_, entries := skipValue(message)
		return message, size{len(message), entries}
	}
	for b := firstMember(message); b[0] != '}'; {
		value, isList := member(b, at)
		rest, entries := skipValue(value)
		if text := b[:len(b)-len(rest)]; !isList {
			fields, own = append(append(fields, text...), ','), own.plus(size{len(text), entries})
		}
		b = skipSeparators(rest)
	}
	return fields, own
}

// firstMember takes null for an empty object, as the decoder does.
func firstMember(object []byte) []byte {
	if object = skipSeparators(object); object[0] == 'n' {
		return []byte("}")
	}
	return skipSeparators(object[1:])
}

func (JSON) children(message []byte, at level, visit func([]byte) error) error {
	for b := firstMember(message); b[0] != '}'; b = skipSeparators(b) {
		value, isList := member(b, at)
		if !isList {
			b, _ = skipValue(value)
			continue
		}
		for b = skipSeparators(value[1:]); b[0] != ']'; {
			rest, _ := skipValue(b)
			if err := visit(b[:len(b)-len(rest)]); err != nil {
				return err
			}
			b = skipSeparators(rest)
		}
		b = b[1:]
	}
	return nil
}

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
