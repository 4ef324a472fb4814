//go:build integration

package e2e

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestServersTakeOverFromARunningGputoll(t *testing.T) {
	t.Parallel()
	storage := storageKeys(servertest.Start(t).Fresh(t))
	s := newStack(t, setup{baseline: "0"})
	text, err := os.ReadFile(s.configFile)
	require.NoError(t, err)
	next := writeFile(t, "next.yaml", string(text)+storage)
	s.playAll(t)
	s.drain(t)
	s.cli(t, "bill", pastMonth.String(), "main", "7000")
	s.cli(t, "close", pastMonth.String(), "--force", "a test")

	// All of this is late for the closed month.
	finish := startLoad(t, func(r request) []delivery { return []delivery{{s, []spantest.Span{r.call, r.engine}}} })
	s.awaitMore(t, "gputoll_ledger_sightings_total")
	output, err := gputoll(t, "migrate", "--config", next)
	require.Error(t, err)
	assert.Contains(t, output, store.ErrStillRunning.Error())
	s.awaitMore(t, "gputoll_ledger_sightings_total")
	finish()
	s.drain(t)
	want := s.answers(t, pastMonth, pastMonth+1)
	assert.Contains(t, s.cli(t, "statement", (pastMonth+1).String()), "corrects "+pastMonth.String())
	s.service.stop(t)

	output, err = gputoll(t, "serve", "--config", next)
	require.Error(t, err)
	assert.Contains(t, output, "a migration to these servers is not finished")
	output, err = gputoll(t, "migrate", "--config", next)
	require.NoError(t, err, output)
	assert.Regexp(t, `Copied and verified [\d,]+ requests, .* and 1 closed month\.`, output)

	s.extra += storage
	s.startService(t)
	assert.Contains(t, s.cli(t, "migrate"), "Nothing was copied")
	assertSameAnswers(t, want, s.answers(t, pastMonth, pastMonth+1))
	assert.NotContains(t, s.service.output(), "never migrated")
}

func TestServersTakeOverWhatEarlierReleasesStored(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/formats/1.zip")
	require.NoError(t, err)
	defer archive.Close()
	embedded := newStack(t, setup{data: archive})
	storage := storageKeys(servertest.Start(t).Fresh(t))
	moved := prepareStack(t, setup{data: archive, extra: testPool + storage})
	moved.configFile = writeFile(t, "next.yaml", fmt.Sprintf("data_dir: %q\n%s", moved.dataDir, storage))
	_, figures, _ := strings.Cut(moved.cli(t, "migrate", "--json"), "{") // progress comes first
	assert.JSONEq(t, `{"requests": 1, "input_tokens": 1000, "output_tokens": 500, "closed_months": 1}`, "{"+figures)

	// The collector's queues stay in data_dir, and empty into the servers.
	moved.startService(t)
	for _, s := range []*stack{embedded, moved} {
		s.send(t, spantest.Traces(newRequest(3, "a", time.Second).engine))
		s.drain(t)
	}
	moved.assertLedgerIsExact(t, 3)
	assertSameAnswers(t, embedded.answers(t, pastMonth, pastMonth+1), moved.answers(t, pastMonth, pastMonth+1))
}
