// Package longvalues shortens the attributes of a span that is too large for its destination.
package longvalues

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// Mark ends a value that was cut.
	Mark = "… [shortened by gputoll]"
	// minKept is the length in bytes below which no value is cut, so that ids and names survive.
	minKept = 256
)

// Cut takes excess bytes off the longest values, and returns how many it could not take.
func Cut(values []pcommon.Value, excess int) int {
	type long struct {
		value pcommon.Value
		text  string
	}
	var longs []long
	for _, value := range values {
		if text := value.AsString(); len(text) > minKept+len(Mark) {
			longs = append(longs, long{value, text})
		}
	}
	slices.SortStableFunc(longs, func(a, b long) int { return cmp.Compare(len(b.text), len(a.text)) })
	for _, l := range longs {
		if excess <= 0 {
			break
		}
		keep := max(len(l.text)-excess-len(Mark), minKept)
		l.value.SetStr(strings.ToValidUTF8(l.text[:keep], "") + Mark)
		excess -= len(l.text) - len(l.value.Str())
	}
	return excess
}
