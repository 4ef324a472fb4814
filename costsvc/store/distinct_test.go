package store_test

import (
	"fmt"
	"reflect"
)

// distinct returns a struct with no zero field, so that a field that a store forgets or mixes up shows.
func distinct[T any]() (value T) {
	n := int64(0)
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; v.Kind() {
		case reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case reflect.String:
			v.SetString(fmt.Sprintf("'\\\x00\xff é %d", n))
		case reflect.Slice:
			v.Set(reflect.ValueOf([]string{fmt.Sprintf("'\\\x00\" é %d", n), "<b>"}))
		case reflect.Array:
			v.Index(0).SetUint(uint64(n))
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.SetInt(n << 40)
		}
	}
	fill(reflect.ValueOf(&value).Elem())
	return value
}
