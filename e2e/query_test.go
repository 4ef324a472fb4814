package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// newTrafficStack has the requests of traffictest.
func newTrafficStack(t *testing.T, settings string) *stack {
	t.Helper()
	s := newStack(t, setup{extra: traffictest.Config + settings})
	require.NoError(t, s.client.SendSightings(t.Context(), traffictest.Sightings()))
	return s
}

func TestCommandsFilterSortAndExport(t *testing.T) {
	t.Parallel()
	s := newTrafficStack(t, "")

	shortKey := regexp.MustCompile(`search-prod \((\w+)\)`).FindStringSubmatch(s.cli(t, "usage", "--group-by", "key"))[1]
	assert.Regexp(t, `\nacme +5 .*\nTotal +5 `, s.cli(t, "usage", "--key", shortKey, "--group-by", "organization"))
	assert.Regexp(t, `\nTotal +5 `, s.cli(t, "usage", "--team", "support", "--team", ""))
	assert.Regexp(t, `pod-0 .* 1s / 6s / 6s +10ms / 20ms / 20ms +100ms / 200ms / 200ms\n`, s.cli(t, "usage", "--group-by", "replica", "--percentiles"))
	assert.Contains(t, s.cli(t, "usage", "--group-by", "end_user,hour", "--json"), `"hour": "2026-10-14T09:00:00Z"`)
	assert.NotContains(t, s.cli(t, "usage", "--group-by", "end_user"), traffictest.Escape)

	slowest := s.cli(t, "requests", "--sort", "-duration", "--limit", "1", "--min-tokens", "1")
	assert.Regexp(t, traffictest.TraceID("slow")+` .* 30s +4s +5s\n`, slowest)
	assert.Contains(t, s.cli(t, "requests", "--sort", "-duration", "--limit", "1", regexp.MustCompile(`--after=\S+`).FindString(slowest)), traffictest.TraceID("dearer"))
	assert.Regexp(t, `Organization +acme\nReplica +pod-1\n`, s.cli(t, "trace", traffictest.TraceID("slow")))

	assert.Equal(t, 1+len(traffictest.Names), strings.Count(s.cli(t, "requests", "--format", "csv"), "\n"))
	assert.Contains(t, s.cli(t, "usage", "--format", "csv", "--month", "2026-11"), "\n,,1,0,0,0,0,1000,0,500,0,0,0.0012,0,EUR\n")
	refusal, err := gputoll(t, "requests", "--status", "faild", "--format", "csv", "--config", s.configFile)
	require.Error(t, err)
	assert.Contains(t, refusal, `status: "faild" is not one of`)
}

func TestCommandsTellOfIgnoredFlagsAndBrokenFiles(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(costapi.IgnoredHeader, "replica")
		w.Header().Set("Content-Type", "text/csv")
		_, _ = w.Write([]byte("team\na\n"))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}))
	defer service.Close()
	output, err := gputoll(t, "usage", "--replica", "pod-0", "--format", "csv", "--url", service.URL)
	require.Error(t, err)
	assert.Contains(t, output, "warning: the cost service ignored replica")
	assert.Contains(t, output, "the CSV is incomplete")
}

// storeWrongly leaves a ledger as rules with three faults would have: a call missed, one made up, and one miscounted.
func storeWrongly(t *testing.T, dataDir string) {
	t.Helper()
	store, err := sqlite.Open(t.Context(), filepath.Join(dataDir, "ledger.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	books, end := ledgertest.On(store), ledgertest.At(t, "2026-10-14T09:00:00Z")
	var calls []*sighting.Sighting
	for i, team := range []string{"missed", "miscounted", "right"} {
		calls = append(calls, ledgertest.Call(team, end.Add(time.Duration(i)*time.Second)))
		calls[i].Tokens.Output = 2_000_000
	}
	require.NoError(t, books.Record(t.Context(), calls))
	requests := ledgertest.Requests(t, books)
	madeUp := *requests[2]
	madeUp.End, madeUp.Caller.Team, madeUp.Tokens.Output = madeUp.End+1, "made-up", 500_000
	requests[1].Tokens.Output = 1_000_000

	// A repeat makes the backlog that the wrong requests then settle.
	require.NoError(t, books.Record(t.Context(), calls[:1]))
	backlog, err := store.Backlog(t.Context(), 100)
	require.NoError(t, err)
	wrong := ledger.Derive(ledger.BucketOf(end.UnixNano()), []*match.Request{requests[1], requests[2], &madeUp})
	require.NoError(t, store.Settle(t.Context(), []ledger.Derived{wrong}, backlog.Through))
}

func TestRederiveCorrectsAClosedMonthInTheNextStatement(t *testing.T) {
	t.Parallel()
	s := prepareStack(t, setup{extra: traffictest.Config})
	storeWrongly(t, s.dataDir)
	s.startService(t)
	s.cli(t, "close", "2026-10", "--force", "a test")
	s.hangUp(t, "is reloaded", "output: 1.00", "output: 7")
	frozen, stored := s.cli(t, "statement", "2026-10", "--json"), s.cli(t, "usage")
	october := []string{"rederive", "--from", "2026-10-01", "--to", "2026-11-01"}

	preview := s.cli(t, append(october, "--dry-run")...)
	for _, want := range []string{
		`1 added, 1 removed, 1 changed`, `2026-10 is closed, so its differences become corrections`,
		`made-up +m +-1 +-1,000 +0 +-500,000 +0 +-0.500200\nmiscounted +m +0 +0 +0 +\+1,000,000 +0 +\+1.000000\nmissed +m +\+1 .* \+2.000200\nTotal .* \+2.500000\n`,
		`changed: .*output_tokens from "1000000" to "2000000"`, `dry run`,
	} {
		assert.Regexp(t, want, preview)
	}
	assert.Equal(t, stored, s.cli(t, "usage"))
	assert.NotContains(t, s.cli(t, "statement", "2026-11"), "corrects")

	var applied costapi.Rederivation
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, append(october, "--json")...)), &applied))
	require.Len(t, applied.Months, 1)
	assert.Equal(t, "2.5", applied.Months[0].Cost.String())
	assert.Len(t, applied.Examples, 3)
	assert.Equal(t, frozen, s.cli(t, "statement", "2026-10", "--json"))
	november := s.cli(t, "statement", "2026-11")
	for _, want := range []string{`made-up .* -0.50\n`, `miscounted .* 1.00\n`, `missed .* 2.00\n`} {
		assert.Regexp(t, `corrects 2026-10 usage +`+want, november)
	}
	assert.Contains(t, s.cli(t, october...), "No differences")
}

func TestForgetLeavesTheTotalsAndNoCopyOfTheIdentifier(t *testing.T) {
	t.Parallel()
	s := newTrafficStack(t, "log_level: debug\n")
	totals := func() string { return s.cli(t, "usage", "--group-by", "team,key,model,hour", "--json") }
	ledgerFiles := func() (all string) {
		for _, name := range []string{"ledger.db", "ledger.db-wal"} {
			data, err := os.ReadFile(filepath.Join(s.dataDir, name))
			require.NoError(t, err)
			all += string(data)
		}
		return all
	}
	before, forgotten := totals(), []string{"alice@example.com", "bob@example.com", "ann@example.com"}
	for _, id := range forgotten {
		require.Positive(t, strings.Count(ledgerFiles(), id), id)
	}
	for _, args := range [][]string{{}, {"--end-user", ""}, {"--end-user", "a", "--user", "b"}} {
		_, err := gputoll(t, append([]string{"forget", "--config", s.configFile}, args...)...)
		require.Error(t, err, args)
	}

	said := s.cli(t, "forget", "--end-user", forgotten[0], "--end-user", forgotten[1])
	assert.Regexp(t, `(?s)Removed the end user from 3 sightings.*Langfuse.*LiteLLM.*Backups.*queues.*Later traffic`, said)
	assert.Contains(t, s.cli(t, "forget", "--user", forgotten[2], "--json"), `"sightings": 5`)
	assert.Equal(t, before, totals())
	assert.Contains(t, s.cli(t, "rederive", "--from", "2026-10-01", "--to", "2026-12-01"), "No differences", "the compressed sightings lack them too")
	for _, id := range forgotten {
		assert.Zero(t, strings.Count(ledgerFiles()+s.service.output()+said, id), id)
	}
	var kept api.Requests
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, "requests", "--end-user", "carol@example.com", "--json")), &kept))
	assert.Len(t, kept.Requests, 1)
}
