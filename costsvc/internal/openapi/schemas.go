package openapi

import (
	"errors"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
)

// Document collects the schemas of a description. An object has no field but those of its type.
type Document struct {
	refusal reflect.Type
	// known stand in for what reflection would make of a type.
	known      map[reflect.Type]*jsonschema.Schema
	components map[string]*jsonschema.Schema
	err        error
}

// New takes the type in which every route refuses.
func New(refusal reflect.Type) *Document {
	d := &Document{
		refusal: refusal, components: make(map[string]*jsonschema.Schema),
		known: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[time.Time](): {Type: "string", Format: "date-time"}},
	}
	Amount[decimal.Decimal](d)
	return d
}

// Text says that a type is written as a string: one of the choices, if there are any.
func Text[T any](d *Document, choices ...string) { d.known[reflect.TypeFor[T]()] = text(choices...) }

// Amount says that a type is written as a decimal string.
func Amount[T any](d *Document) {
	d.known[reflect.TypeFor[T]()] = &jsonschema.Schema{Type: "string", Pattern: `^-?[0-9]+(\.[0-9]+)?$`}
}

func text(choices ...string) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, choice := range choices {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}

// Component returns the schema of a struct, for the caller to amend. Later schemas refer to it by the type's name.
func (d *Document) Component(t reflect.Type) *jsonschema.Schema {
	if d.known[t] == nil {
		d.components[t.Name()] = d.infer(t)
		d.known[t] = &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
	}
	return d.components[t.Name()]
}

// reference does not add to known, because a pointer to the type could then only be null.
func (d *Document) reference(t reflect.Type) *jsonschema.Schema {
	if t.Name() == "" {
		return d.infer(t)
	}
	d.components[t.Name()] = d.infer(t)
	return &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
}

func (d *Document) infer(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: d.known})
	if err != nil {
		d.err = errors.Join(d.err, err)
		return &jsonschema.Schema{Properties: make(map[string]*jsonschema.Schema)}
	}
	return schema
}
