package config

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/shopspring/decimal"
	"go.yaml.in/yaml/v3"
)

// The YAML library parses. This file fills the structs, because the library
// reads decimals through floats and its errors name Go types rather than keys.

// numberSetter is a type that can be written as a bare number.
type numberSetter interface {
	SetNumber(decimal.Decimal)
}

// maxNodes stops aliases that expand without end.
const maxNodes = 1_000_000

type decoder struct {
	nodes    int
	problems []error
	hidden   hidden
}

func decodeYAML(text []byte, into *Config, secrets hidden) error {
	var document, second yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(text))
	if err := parser.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return explainSyntax(err, text)
	}
	if err := parser.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("line %d: a second document starts here, and there must be only one", second.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return explainSyntax(err, text)
	}
	d := decoder{hidden: secrets}
	d.decode(document.Content[0], reflect.ValueOf(into).Elem(), "")
	const maxProblems = 10
	return errors.Join(d.problems[:min(len(d.problems), maxProblems)]...)
}

func explainSyntax(err error, text []byte) error {
	lineOf := func(part string) int {
		before, _, _ := strings.Cut(string(text), part)
		return strings.Count(before, "\n") + 1
	}
	switch err = withoutAnchor(err); {
	case bytes.Contains(text, []byte("```")):
		return fmt.Errorf("%w (remove the Markdown fence on line %d)", err, lineOf("```"))
	case bytes.Contains(text, []byte("\u00a0")):
		return fmt.Errorf("%w (line %d has a non-breaking space: replace it with a plain one)", err, lineOf("\u00a0"))
	case bytes.Contains(text, []byte("\n\t")):
		return fmt.Errorf("%w (YAML must be indented with spaces, not tabs)", err)
	case strings.Contains(err.Error(), "UTF-8"):
		return fmt.Errorf("%w (save the file as UTF-8)", err)
	}
	return err
}

func (d *decoder) fail(node *yaml.Node, path string, err error) {
	// YAML takes it for a letter, so it turns a key into another, or a key with its value into text.
	if strings.Contains(node.Value, "\u00a0") {
		err = fmt.Errorf("%w (it has a non-breaking space: replace it with a plain one)", err)
	}
	d.problems = append(d.problems, fmt.Errorf("line %d: %w", node.Line, under(strings.TrimPrefix(path, "."), err)))
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if d.nodes++; d.nodes > maxNodes {
		d.problems = []error{errors.New("the file's aliases expand to more than a million values")}
		return
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		if ids, is := into.Addr().Interface().(*IDs); is {
			*ids = IDs{}
		}
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch kind := into.Kind(); {
	case node.Kind == yaml.ScalarNode && (isScalar(into) || kind != reflect.Slice):
		value, err := expand(node.Value)
		if err == nil {
			err = setScalar(value, into)
		}
		if d.hidden.note(node.Value, value, err != nil); err != nil {
			d.fail(node, path, err)
		}
	case kind == reflect.Slice:
		items := node.Content
		if node.Kind != yaml.SequenceNode {
			items = []*yaml.Node{node} // one item needs no brackets
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(item, into.Index(i), fmt.Sprintf("%s[%d]", path, i))
		}
	case node.Kind == yaml.MappingNode && !isScalar(into) && (kind == reflect.Struct || kind == reflect.Map):
		d.decodeMapping(node, into, path)
	case isScalar(into):
		d.fail(node, path, errors.New("must be a single value"))
	default:
		d.fail(node, path, errors.New("must be keys with values, not a list"))
	}
}

func (d *decoder) decodeMapping(node *yaml.Node, into reflect.Value, path string) {
	var fields map[string]reflect.Value
	if into.Kind() == reflect.Struct {
		fields = fieldsOf(into)
	} else if into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	pairs := slices.Collect(slices.Chunk(node.Content, 2))
	// Merged keys come first, so that the mapping's own win.
	for _, pair := range pairs {
		if pair[0].Tag == "!!merge" && pair[1].Alias != node {
			d.decode(pair[1], into, path)
		}
	}
	lines := make(map[string]int)
	for _, pair := range pairs {
		key, value := pair[0], pair[1]
		if key.Tag == "!!merge" {
			continue
		}
		keyPath := path + "." + key.Value
		field, known := fields[key.Value]
		if fields != nil && !known {
			keyPath = path + "." + shownKey(key, value)
		}
		if line, repeated := lines[key.Value]; repeated {
			d.fail(key, keyPath, fmt.Errorf("is already set on line %d", line))
		}
		lines[key.Value] = key.Line
		switch {
		case fields == nil:
			item := reflect.New(into.Type().Elem()).Elem()
			d.decode(value, item, keyPath)
			into.SetMapIndex(reflect.ValueOf(key.Value), item)
		case known:
			d.decode(value, field, keyPath)
		default:
			d.fail(key, keyPath, unknownKey(key.Value, slices.Sorted(maps.Keys(fields))))
		}
	}
}

func fieldsOf(structure reflect.Value) map[string]reflect.Value {
	fields := make(map[string]reflect.Value)
	for field, value := range structure.Fields() {
		switch tag := field.Tag.Get("yaml"); tag {
		case "", "-":
		case ",inline":
			maps.Copy(fields, fieldsOf(value))
		default:
			fields[tag] = value
		}
	}
	return fields
}

func unknownKey(key string, known []string) error {
	distance := func(candidate string) int { return levenshtein.ComputeDistance(strings.ToLower(key), candidate) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/2) {
		return fmt.Errorf("unknown key; did you mean %s?", nearest)
	}
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(known, ", "))
}

func isScalar(value reflect.Value) bool {
	switch value.Addr().Interface().(type) {
	case encoding.TextUnmarshaler, numberSetter:
		return true
	}
	return !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Map, reflect.Slice}, value.Kind())
}

func setScalar(text string, into reflect.Value) (err error) {
	number, numberErr := parseDecimal(text)
	if setter, ok := into.Addr().Interface().(numberSetter); ok && numberErr == nil {
		setter.SetNumber(number)
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case *decimal.Decimal:
		*target = number
		return numberErr
	case *float64:
		*target = number.InexactFloat64()
		return numberErr
	case *int64:
		if *target = number.IntPart(); numberErr == nil && !number.Equal(decimal.NewFromInt(*target)) {
			return fmt.Errorf("%q is not a whole number", text)
		}
		return numberErr
	case *time.Duration:
		*target, err = parseDuration(text)
		return err
	case *bool:
		if yaml.Unmarshal([]byte(strings.ToLower(text)), target) != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		return nil
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(strings.TrimSpace(text)))
	case numberSetter:
		return numberErr
	}
	if into.Kind() != reflect.String {
		return errors.New("must be keys with values, not a single value")
	}
	into.SetString(text)
	return nil
}
