//go:build live

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/spendlog/spendlogtest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func TestSpendLogsArePolledAndImported(t *testing.T) {
	const successes, failures = 35, 5
	db := spendlogtest.Start(t)
	recorded := spendlogtest.Rows(t, recordings.OTel)
	moveTo := func(at time.Time) time.Duration { return at.Sub(recorded[0].Start).Truncate(time.Second) }
	s := newStack(t, setup{token: "to-read", extra: testPool + fmt.Sprintf(`
auth: {ingest: [to-ingest], read: [to-read]}
litellm: {database: %q, spend_logs_interval: 1s}`, db.DSN("postgres"))})
	check := func(times int64) error {
		var requests, failed int64
		for _, row := range s.usage(t, "team") {
			requests, failed = requests+row.Requests, failed+row.FailedAttempts
		}
		if requests != times*successes || failed != times*failures {
			return fmt.Errorf("%d requests and %d failed attempts", requests, failed)
		}
		return nil
	}

	db.Insert(t, recordings.OTel, moveTo(time.Now().Add(-100*time.Minute)))
	await(t, func() error { return check(1) })
	found, err := s.client.Find(t.Context(), recorded[0].RequestID)
	require.NoError(t, err)
	require.Equal(t, "team-search", found.Requests[0].Team)
	require.Empty(t, found.Requests[0].TraceID)
	require.Empty(t, found.Requests[0].LangfuseURL)

	// The same calls two months back, the last of them ten hours after the others.
	now := time.Now().UTC()
	day := time.Date(now.Year(), now.Month()-2, 10, 0, 0, 0, 0, time.UTC)
	db.Reset(t)
	db.Insert(t, recordings.OTel, moveTo(day.Add(time.Minute)))
	db.Exec(t, `UPDATE "LiteLLM_SpendLogs" SET "startTime" = "startTime" + '10h', "endTime" = "endTime" + '10h' WHERE request_id = $1`, recorded[len(recorded)-1].RequestID)
	since := day.AddDate(0, 0, -5).Format(time.DateOnly)
	output, err := gputoll(t, "import", "litellm", "--config", s.configFile, "--since", since)
	require.NoError(t, err, output)
	require.Contains(t, output, "Imported 40 rows")
	output, err = gputoll(t, "import", "litellm", "--config", s.configFile, "--since", since, "--json")
	require.NoError(t, err, output)
	var done spendlog.Progress
	require.NoError(t, json.Unmarshal([]byte(output), &done))
	require.EqualValues(t, successes+failures, done.Sent)
	require.NoError(t, check(2))

	month, err := statement.ParseMonth(day.Format("2006-01"))
	require.NoError(t, err)
	sheet, err := s.client.Statement(t.Context(), month, "")
	require.NoError(t, err)
	observed := sheet.PoolCost
	for _, line := range sheet.Lines {
		if line.Kind == "unmetered" {
			observed -= line.Amount
		}
	}
	require.Equal(t, "110.00", observed.String(), "eleven hours at 10")

	output, err = gputoll(t, "import", "litellm", "--config", s.configFile, "--since", "2020-01-01")
	require.Error(t, err)
	require.Contains(t, output, "older than request_retention")
	require.ErrorContains(t, s.client.MarkObserved(t.Context(), ledger.Range{From: day, To: now}), "auth.ingest")
	_, err = (&api.Client{URL: s.client.URL, Token: "to-ingest"}).Do(t.Context(), http.MethodPost, "/api/v1/observed", url.Values{"to": {since}})
	require.ErrorContains(t, err, "from and to are required")
	require.NotContains(t, s.service.output(), servertest.Password)
}
