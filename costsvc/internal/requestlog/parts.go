package requestlog

import (
	"fmt"
	"iter"
	"strings"

	"github.com/gputoll/gputoll/internal/model/match"
)

// A request that two engines served has a row for each, so that every sum by engine or pool is a plain one.
// Each row also has the other's engine and tokens. Lists and percentiles read only the row of the decoding.

// Parts yields what each engine did of a request, with what that adds to the totals.
func Parts(r *match.Request) iter.Seq2[*match.Request, Counts] {
	return func(yield func(*match.Request, Counts) bool) {
		for part, isPrefill := range r.Parts() {
			counts := Counts{Tokens: part.Tokens, Work: part.Work}
			if !isPrefill {
				counts = CountsOf(part)
			}
			if !yield(part, counts) {
				return
			}
		}
	}
}

const (
	isRequest = "NOT r.is_prefill"
	isSplit   = "r.other_service <> ''"
)

// otherColumns can be put into SQL as text, because no literal there is spelt in letters.
var otherColumns = func() *strings.Replacer {
	// The call counts with the decoding, and one that engines served always counts.
	pairs := []string{
		"r.requests", "CASE WHEN r.is_prefill THEN 1 ELSE 0 END",
		"r.cache_hits", fmt.Sprintf("CASE WHEN r.is_prefill AND r.status = '%s' THEN 1 ELSE 0 END", match.StatusCacheHit),
	}
	for _, name := range []string{"service", "instance", "input_tokens", "cached_tokens", "output_tokens", "work_pairs", "work_context", "engine_us", "call_us"} {
		pairs = append(pairs, column(name), column("other_"+name), "r."+name, "r.other_"+name)
	}
	return strings.NewReplacer(pairs...)
}()

// ofBoth adds up an expression for a row and for its other part.
func ofBoth(sql string) string {
	return "((" + sql + ") + CASE WHEN " + isSplit + " THEN " + otherColumns.Replace(sql) + " ELSE 0 END)"
}

// ofEither holds if a condition does for a row or for its other part.
func ofEither(condition string) string {
	if other := otherColumns.Replace(condition); other != condition {
		return "(" + condition + " OR (" + isSplit + " AND " + other + "))"
	}
	return condition
}
