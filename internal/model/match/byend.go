package match

import (
	"cmp"
	"iter"
	"slices"
)

// byEnd finds calls by time, among the thousands that one id or one trace can have.
type byEnd struct {
	calls []*Call
	// earlier has for each call the next one that started before it. It is nil for a single call.
	earlier []int
}

// newByEnd takes over the calls, which are in the order of their ranks.
func newByEnd(calls []*Call) byEnd {
	if len(calls) < 2 {
		return byEnd{calls: calls}
	}
	slices.SortStableFunc(calls, func(a, b *Call) int { return cmp.Compare(a.end, b.end) })
	index := byEnd{calls, make([]int, len(calls))}
	for i := len(calls) - 1; i >= 0; i-- {
		next := i + 1
		for next < len(calls) && calls[next].Report.Start >= calls[i].Report.Start {
			next = index.earlier[next]
		}
		index.earlier[i] = next
	}
	return index
}

// from returns the place of the first call that ended at a time or later.
func (index byEnd) from(end int64) int {
	i, _ := slices.BinarySearchFunc(index.calls, end, func(c *Call, end int64) int { return cmp.Compare(c.end, end) })
	return i
}

// between returns the calls that ended from one time to another.
func (index byEnd) between(first, last int64) []*Call {
	return index.calls[index.from(first):index.from(last+1)]
}

// enclosing yields the calls that enclose a group, the first to end first.
func (index byEnd) enclosing(g *group, slack int64) iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for i := index.from(g.end - slack); i < len(index.calls) && index.calls[i].end <= g.end+longestCall; {
			switch call := index.calls[i]; {
			case call.encloses(g, slack):
				if i++; !yield(call) {
					return
				}
			case index.earlier == nil:
				return
			default:
				i = index.earlier[i]
			}
		}
	}
}

// closest returns the call that ended nearest to an engine span and can be its, or nil.
func (index byEnd) closest(end int64) (best *Call) {
	consider := func(call *Call) (more bool) {
		if best != nil && distance(call.end, end) > distance(best.end, end) {
			return false
		}
		if call.reaches(end) && (best == nil || distance(call.end, end) < distance(best.end, end) || call.rank < best.rank) {
			best = call
		}
		return true
	}
	at := index.from(end)
	for i := at - 1; i >= 0 && index.calls[i].end >= end-clockSkew && consider(index.calls[i]); {
		i--
	}
	for i := at; i < len(index.calls) && index.calls[i].end <= end+longestCall && consider(index.calls[i]); {
		i++
	}
	return best
}
