package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

func slowRequestsAreCountedByReplica(t *testing.T, k kind) {
	books, at := ledgertest.On(k.open(t)), monthEnd.Add(-time.Hour)
	for i := range 4 {
		call := ledgertest.Call("a", at.Add(time.Duration(i)*time.Second))
		engine := ledgertest.Engine(call)
		engine.Replica, engine.Timings.Queue = "pod", time.Duration(i)*100*time.Millisecond
		record(t, books, call, engine)
	}
	log, err := books.Log(t.Context())
	require.NoError(t, err)
	rows, err := log.ByReplica(t.Context(), requestlog.ReplicaQuery{
		Span:  requestlog.SpanOf(at, monthEnd),
		Limit: func(requestlog.Measure, pricing.Subject) time.Duration { return 200 * time.Millisecond },
	})
	require.NoError(t, err)
	require.Len(t, rows, 1)
	require.WithinDuration(t, at.Add(3*time.Second), rows[0].Last, 10*time.Millisecond)
	require.Equal(t, requestlog.ReplicaCounts{
		Subject: rows[0].Subject, Last: rows[0].Last, Replica: "pod", Gateway: true, Recent: true, Succeeded: 4, Queue: requestlog.Slow{Timed: 3, Past: 1},
	}, rows[0])
}
