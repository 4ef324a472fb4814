//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/spendlog/spendlogtest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// pastMonth is over, so its statement does not move with the clock.
var pastMonth = statement.MonthOf(spantest.Epoch)

func storageKeys(storage config.Storage) string {
	return fmt.Sprintf("storage: {clickhouse: %q, postgres: %q}\n", string(storage.ClickHouse), string(storage.Postgres))
}

// playAll plays every recording into pastMonth, with its spend-log rows.
func (s *stack) playAll(t *testing.T) {
	t.Helper()
	for _, p := range loadAll(t, spantest.Epoch) {
		for _, batch := range p.Batches {
			s.send(t, batch.Traces)
		}
		if slices.Contains(spendlogtest.Names(), p.Name) {
			rows := spendlog.Sightings(spendlogtest.Rows(t, p.Name))
			for _, row := range rows {
				row.Start, row.End = row.Start+int64(p.shift), row.End+int64(p.shift)
			}
			require.NoError(t, s.client.SendSightings(t.Context(), rows))
		}
	}
}

// answers are the usage, the requests and the statements of some months, by what was asked.
func (s *stack) answers(t *testing.T, months ...statement.Month) map[string]string {
	t.Helper()
	answers := make(map[string]string)
	ask := func(route string, query url.Values) {
		body, err := s.client.Do(t.Context(), http.MethodGet, route, query)
		require.NoError(t, err)
		answers[route+"?"+query.Encode()] = strings.ReplaceAll(string(body), s.langfuse.URL, "")
	}
	for _, group := range append(slices.Clone(ledger.Groups), "team,model,day", "key,user,tag") {
		ask("/api/v1/usage", url.Values{"group_by": {string(group)}})
	}
	ask("/api/v1/requests", url.Values{"limit": {"10000"}})
	for _, month := range months {
		for _, format := range export.Formats {
			ask("/api/v1/statements/"+month.String(), url.Values{"format": {string(format)}})
		}
	}
	return answers
}

func assertSameAnswers(t *testing.T, want, got map[string]string) {
	t.Helper()
	for question := range want {
		assert.Equal(t, want[question], got[question], question)
	}
}

func TestServersGiveEveryRecordingTheSameUsageAndStatement(t *testing.T) {
	t.Parallel()
	embedded := newStack(t, setup{baseline: "0"})
	onServers := newStack(t, setup{baseline: "0", extra: testPool + storageKeys(servertest.Start(t).Fresh(t))})
	both := []*stack{embedded, onServers}
	for _, s := range both {
		s.playAll(t)
		s.cli(t, "bill", pastMonth.String(), "main", "7000")
	}
	for _, s := range both {
		s.drain(t)
	}
	open := embedded.answers(t, pastMonth)
	assertSameAnswers(t, open, onServers.answers(t, pastMonth))
	requests := strings.Count(open["/api/v1/requests?limit=10000"], `"span_id"`)
	require.Greater(t, requests, 100)
	t.Logf("%d requests give %d equal answers", requests, len(open))

	var closed [2]*statement.Statement
	for i, s := range both {
		var err error
		closed[i], err = s.client.Close(t.Context(), pastMonth, "finance", "a test")
		require.NoError(t, err)
	}
	// Each store's files must be those of the embedded store's statement, closed at that store's time.
	for i, s := range both {
		closed[0].Closing.At, closed[0].Closing.Checksum = closed[i].Closing.At, closed[i].Closing.Checksum
		for _, format := range export.Formats {
			want, err := export.Render(closed[0], format)
			require.NoError(t, err)
			got, err := s.client.Export(t.Context(), pastMonth, "", format)
			require.NoError(t, err)
			assert.Equal(t, string(want), string(got), format)
		}
	}
}
