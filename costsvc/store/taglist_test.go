package store_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func aRequestCountsOnceUnderItsListOfTags(t *testing.T, k kind) {
	books := ledgertest.On(k.open(t))
	for _, tags := range [][]string{nil, {"a"}, {"a", `b/"é\`}, {"a", `b/"é\`}} {
		call := ledgertest.Call("team", monthEnd)
		call.Caller.Tags = tags
		record(t, books, call)
	}
	log, err := books.Log(t.Context())
	require.NoError(t, err)
	query := requestlog.UsageQuery{Groups: []string{requestlog.TagList}}
	query.Span, query.Timeline = requestlog.SpanOf(ledgertest.AllTime.From, ledgertest.AllTime.To), requestlog.Uniform(ledgertest.Config(t, ledgertest.Pool).Tariff)
	rows, err := log.Usage(t.Context(), query)
	require.NoError(t, err)
	requests := make(map[string]int64)
	for _, row := range rows {
		var tags []string
		require.NoError(t, json.Unmarshal([]byte(row.Labels[0]), &tags))
		requests[strings.Join(tags, " ")] = row.Requests
	}
	require.Equal(t, map[string]int64{"": 1, "a": 1, `a b/"é\`: 2}, requests)
}
