package anomaly

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestABusyWindowCountsAsOneReadingDoesAndSeesLateSpans(t *testing.T) {
	books, _ := ledgertest.Open(t, t.TempDir())
	began := time.Date(2026, 10, 5, 0, 0, 0, 0, time.UTC)
	var prompt, late []*sighting.Sighting
	for i := range 600 {
		call := ledgertest.Call("a", began.Add(time.Duration(i)*time.Second))
		engine := ledgertest.Engine(call)
		engine.Replica, engine.Timings.Queue = fmt.Sprint("pod-", i%3), time.Duration(1+i%7)
		if prompt = append(prompt, call); i/60 == 3 && i%2 == 0 {
			late = append(late, engine)
		} else {
			prompt = append(prompt, engine)
		}
	}
	sum := func(rows []requestlog.ReplicaCounts) map[string][3]int64 {
		sums := make(map[string][3]int64)
		for _, row := range rows {
			key := fmt.Sprint(row.Replica, row.Recent)
			sums[key] = [3]int64{sums[key][0] + row.Succeeded, sums[key][1] + row.Queue.Past, max(sums[key][2], row.Last.UnixNano())}
		}
		return sums
	}
	var busy window
	for i, sightings := range [][]*sighting.Sighting{prompt, nil, late, nil} {
		require.NoError(t, books.Record(t.Context(), sightings))
		from := began.Add(time.Duration(i) * 50 * time.Second)
		query := requestlog.ReplicaQuery{
			Span: requestlog.SpanOf(from, from.Add(7*time.Minute)), Cut: from.Add(250 * time.Second).UnixNano(),
			Limit: func(requestlog.Measure, pricing.Subject) time.Duration { return 5 },
		}
		want, err := new(window).read(t.Context(), books, query)
		require.NoError(t, err)
		busy.busy = true
		got, err := busy.read(t.Context(), books, query)
		require.NoError(t, err)
		require.Equal(t, sum(want), sum(got))
		require.GreaterOrEqual(t, len(busy.minutes), 5)
	}
}
