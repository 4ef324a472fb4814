//go:build integration

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// released wrote SQLite schema 4, and schema 1 on ClickHouse and PostgreSQL.
const released = "a32648d"

// buildReleased returns a directory with that commit's gputoll, and prune.
func buildReleased(t *testing.T) string {
	t.Helper()
	source, bin := t.TempDir(), t.TempDir()
	archive := filepath.Join(source, "source.tar")
	run := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	run("git", "-C", "..", "archive", "--output", archive, released)
	run("tar", "-C", source, "-xf", archive)
	require.NoError(t, os.CopyFS(filepath.Join(source, "cmd", "prune"), os.DirFS("testdata/prune")))
	run("go", "-C", source, "build", "-ldflags=-s -w", "-o", bin, "./cmd/gputoll", "./cmd/prune")
	return bin
}

func TestServersAndTheEmbeddedStoreUpgradeThroughKills(t *testing.T) {
	t.Parallel()
	old := buildReleased(t)
	t.Run("embedded", func(t *testing.T) { testUpgrade(t, old, "") })
	t.Run("servers", func(t *testing.T) { testUpgrade(t, old, storageKeys(servertest.Start(t).Fresh(t))) })
}

// history is calls from late September into November.
func history(random *rand.Rand) (all []*sighting.Sighting) {
	for range 3000 {
		call := ledgertest.Call(fmt.Sprint("team-", random.IntN(4)), time.Date(2026, 9, 26+2*random.IntN(20), 0, 0, 0, random.IntN(2*60*60*1e9), time.UTC))
		call.Caller.Key, call.Caller.KeyOwner, call.Caller.Session = fmt.Sprint("key-", random.IntN(3)), "owner", fmt.Sprint("session-", random.IntN(9))
		call.Caller.Tags, call.Failed, call.Tokens.Cached = []string{"a", "b"}[:random.IntN(3)], random.IntN(10) == 0, random.Int64N(1000)
		all = append(all, call, ledgertest.Engine(call))
	}
	return all
}

// addedFields are those of a request that the release lacks.
var addedFields = regexp.MustCompile(`,"(failed_attempts_seconds|gateway_seconds|caller_first_token_seconds|waste)":[^,}]+`)

// keptAnswers are all that can be asked of a ledger that is pruned up to a date.
func (s *stack) keptAnswers(t *testing.T, from string, ids ...string) map[string]string {
	t.Helper()
	answers := make(map[string]string)
	ask := func(route string, query url.Values) {
		body, err := s.client.Do(t.Context(), http.MethodGet, route, query)
		require.NoError(t, err, query)
		answers[route+"?"+query.Encode()] = addedFields.ReplaceAllString(string(body), "")
	}
	for _, group := range append(slices.Clone(ledger.Groups), "team,model,day", "key,user,tag") {
		ask("/api/v1/usage", url.Values{"group_by": {string(group)}, "from": {from}})
	}
	ask("/api/v1/usage", url.Values{"group_by": {"day,team,key,pool"}})
	ask("/api/v1/requests", url.Values{"from": {from}, "limit": {"10000"}})
	ask("/api/v1/requests", url.Values{"from": {from}, "month": {"2026-10"}, "team": {"team-1"}, "pool": {"main"}, "limit": {"7"}})
	for _, id := range ids {
		ask("/api/v1/requests", url.Values{"id": {id}})
	}
	for _, format := range []export.Format{export.JSON, export.CSV, export.CSVEuropean, export.XLSX, export.FOCUS} {
		ask("/api/v1/statements/2026-10", url.Values{"format": {string(format)}})
	}
	ask("/api/v1/statements/2026-09", nil)
	ask("/api/v1/statements/2026-11", nil)
	return answers
}

func testUpgrade(t *testing.T, old, storage string) {
	const prunedBefore = "2026-10-03"
	random := rand.New(rand.NewPCG(1, 1))
	s := prepareStack(t, setup{baseline: "0", extra: testPool + storage})
	s.startProgram(t, old)
	sendAsReleased := func(sightings ...*sighting.Sighting) {
		require.NoError(t, crashPost(t.Context(), s.client.URL+sighting.Route, sighting.ContentType, sighting.EncodeV1Batch(sightings)))
	}
	calls := history(random)
	sendAsReleased(calls...)
	for _, p := range loadAll(t, spantest.Epoch) {
		for _, batch := range p.Batches {
			s.send(t, batch.Traces)
		}
	}
	s.drain(t)
	_, err := s.client.Close(t.Context(), pastMonth, "finance", "a test")
	require.NoError(t, err)
	late := ledgertest.Call("late", spantest.Epoch)
	sendAsReleased(late)
	s.usage(t, "team")
	s.service.stop(t)
	output, err := exec.CommandContext(t.Context(), filepath.Join(old, "prune"), s.configFile, prunedBefore+"T00:00:00Z").CombinedOutput()
	require.NoError(t, err, "%s", output)

	s.startProgram(t, old)
	ids := []string{late.ResponseID, late.Trace.String()}
	want := s.keptAnswers(t, prunedBefore, ids...)
	for question, answer := range want { // the one intended difference: links now name the Langfuse project
		want[question] = strings.ReplaceAll(answer, s.langfuse.URL+"/trace/", s.langfuse.URL+"/project/"+projectID+"/traces/")
	}
	require.Contains(t, want["/api/v1/statements/2026-11?"], `"correction"`)
	require.Greater(t, strings.Count(want["/api/v1/requests?from="+prunedBefore+"&limit=10000"], `"span_id"`), 2000)
	// Repeats that the old release acknowledges and does not live to settle.
	sendAsReleased(calls[:200]...)
	s.service.kill()

	const copying = "Copying the ledger's requests into rows"
	for days := 1; days <= 3; days++ {
		upgrading := start(t, filepath.Join(binDir, "gputoll"), nil, "run", "--config", s.configFile)
		for deadline := time.Now().Add(patience); strings.Count(upgrading.output(), copying) < days; time.Sleep(time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the copying has not begun")
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond) // to somewhere within that day
		upgrading.kill()
	}
	s.startService(t)
	require.Contains(t, s.service.output(), copying, "the kills left something to do")
	assertSameAnswers(t, want, s.keptAnswers(t, prunedBefore, ids...))

	// Repeats in today's format count once beside the old sightings.
	require.NoError(t, s.client.SendSightings(t.Context(), calls[len(calls)-400:]))
	assertSameAnswers(t, want, s.keptAnswers(t, prunedBefore, ids...))
	hit := ledgertest.Call("repeater", time.Date(2026, 11, 3, 15, 0, 0, 0, time.UTC))
	for _, request := range calls {
		if age := hit.End - request.End; age > int64(time.Hour) && age < int64(23*time.Hour) {
			hit.ResponseID, hit.Start = request.ResponseID, hit.End-1e6
		}
	}
	sendAsReleased(hit)
	page, err := s.client.Requests(t.Context(), url.Values{"from": {prunedBefore}, "team": {"repeater"}})
	require.NoError(t, err)
	require.EqualValues(t, "cache_hit", page.Requests[0].Status, "by the keys that the old release stored")

	s.service.stop(t)
	output, err = exec.CommandContext(t.Context(), filepath.Join(old, "gputoll"), "run", "--config", s.configFile).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "a newer gputoll wrote schema version")
}
