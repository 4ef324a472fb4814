package match_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// BenchmarkResolveOneAfterAnother shows that ten times the calls of one trace, or of one id, cost about ten times as much.
func BenchmarkResolveOneAfterAnother(b *testing.B) {
	for name, id := range map[string]string{"one trace": "", "one id": "chatcmpl-fixed"} {
		for _, calls := range []int{1000, 10_000, 100_000} {
			var all []*sighting.Sighting
			for n := range uint64(calls) {
				start := spantest.Epoch.Add(time.Duration(n) * time.Second).UnixNano()
				call := sighting.Sighting{Role: attr.RoleCall, ResponseID: id, Tokens: sighting.Tokens{Input: 10, Output: 5}}
				call.ID = sighting.ID{Ref: sighting.Ref{Trace: spantest.TraceID(1), Span: spantest.SpanID(2*n + 1)}, Start: start, End: start + 9e8}
				engine := call
				engine.Role, engine.Span, engine.Start, engine.End = attr.RoleEngine, spantest.SpanID(2*n+2), start+1e6, start+8e8
				all = append(all, &call, &engine)
			}
			b.Run(fmt.Sprint(name, "/", calls), func(b *testing.B) {
				for b.Loop() {
					require.Len(b, match.Resolve(all).Calls, calls)
				}
			})
		}
	}
}
