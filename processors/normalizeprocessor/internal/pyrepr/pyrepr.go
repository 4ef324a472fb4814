// Package pyrepr reads the dictionaries that LiteLLM puts in span attributes,
// as JSON or as Python's repr. It scans in place and builds no tree, so depth costs nothing.
package pyrepr

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Value is the source text of one value. The empty Value is a missing one.
type Value string

// Fields yields the keys and values of a dictionary, and nothing for other values.
// Text that was cut short yields the fields before the cut, and a dictionary that it fell in.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		rest, ok := strings.CutPrefix(strings.TrimSpace(string(v)), "{")
		for ok {
			key, end, after := Cut(rest)
			if end != ':' {
				return
			}
			var value Value
			value, end, rest = Cut(after)
			usable := end == ',' || end == '}' || (end == 0 && strings.HasPrefix(string(value), "{"))
			ok = usable && yield(key.Text(), value) && end == ','
		}
	}
}

// Items yields the elements of a list, and nothing for other values.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		rest, ok := strings.CutPrefix(strings.TrimSpace(string(v)), "[")
		for ok {
			var item Value
			var end byte
			item, end, rest = Cut(rest)
			ok = (end == ',' || end == ']') && item != "" && yield(item) && end == ','
		}
	}
}

// Get follows a path of dictionary keys.
func (v Value) Get(path ...string) Value {
	for _, wanted := range path {
		dict := v
		v = ""
		for key, value := range dict.Fields() {
			if key == wanted {
				v = value
				break
			}
		}
	}
	return v
}

// Cut splits text after its first value. It also returns the separator or
// closing bracket that ended the value, or 0 at the end of the text.
func Cut(text string) (value Value, end byte, rest string) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '\'', '"':
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[', '(', '<':
			depth++
		case '>':
			depth = max(0, depth-1)
		case '}', ']', ')', ',', ':':
			if depth == 0 {
				return Value(strings.TrimSpace(text[:i])), c, text[i+1:]
			}
			if c != ',' && c != ':' {
				depth--
			}
		}
	}
	return Value(strings.TrimSpace(text)), 0, ""
}

// Text returns a string's contents or a number's digits, and "" for anything else.
func (v Value) Text() string {
	text := string(v)
	if len(text) < 2 || (text[0] != '\'' && text[0] != '"') || text[len(text)-1] != text[0] {
		if _, isNumber := v.Number(); isNumber {
			return text
		}
		return ""
	}
	body := text[1 : len(text)-1]
	if !strings.Contains(body, `\`) {
		return body
	}
	return unescape(body)
}

// Number returns the value of a number.
func (v Value) Number() (float64, bool) {
	if v == "" || (v[0] != '-' && (v[0] < '0' || v[0] > '9')) {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(v), 64)
	return n, err == nil
}

func unescape(body string) string {
	var out strings.Builder
	for body != "" {
		var r rune
		r, body = nextRune(body)
		if utf16.IsSurrogate(r) && body != "" {
			var low rune
			low, body = nextRune(body)
			r = utf16.DecodeRune(r, low)
		}
		out.WriteRune(r)
	}
	return out.String()
}

// nextRune is lenient where strconv.UnquoteChar is not: either quote and JSON's surrogate halves.
func nextRune(body string) (rune, string) {
	if body[0] != '\\' || len(body) == 1 {
		r, size := utf8.DecodeRuneInString(body)
		return r, body[size:]
	}
	if body[1] == 'u' && len(body) >= len(`\u0000`) {
		if code, err := strconv.ParseUint(body[2:6], 16, 16); err == nil {
			return rune(code), body[6:]
		}
	}
	if r, _, rest, err := strconv.UnquoteChar(body, 0); err == nil {
		return r, rest
	}
	r, size := utf8.DecodeRuneInString(body[1:])
	return r, body[1+size:]
}
