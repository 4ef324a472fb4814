package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var addFormats = flag.String("add-formats", "", "write today's formats to testdata/formats/`NAME`.zip; never replace an older one")

// Each archive is a data directory with three requests of team "a": the first
// in a closed month, the second in both queues, and the third held without its engine span.
func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	t.Parallel()
	if *addFormats != "" {
		writeFormats(t, filepath.Join("testdata", "formats", *addFormats+".zip"))
	}
	archives, err := filepath.Glob("testdata/formats/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, name := range archives {
		archive, err := zip.OpenReader(name)
		require.NoError(t, err)
		s := newStack(t, setup{data: archive})
		require.NoError(t, archive.Close())
		s.send(t, spantest.Traces(newRequest(3, "a", time.Second).engine))
		s.drain(t)

		spans := make(map[string]int)
		for _, o := range s.langfuse.Observations() {
			spans[o.TraceID]++
		}
		assert.Equal(t, map[string]int{spantest.TraceID(2).String(): 3, spantest.TraceID(3).String(): 3}, spans, name)
		assert.Equal(t, "0.0021", s.usage(t, "team")[0].Cost.String(), name)
		for _, format := range export.Formats {
			frozen, err := os.ReadFile(filepath.Join(s.dataDir, "closed"+format.Extension()))
			if errors.Is(err, os.ErrNotExist) {
				continue // a format that came later
			}
			assert.Equal(t, string(frozen), s.cli(t, "statement", "2026-10", "--format", string(format)), name)
		}
		assert.Regexp(t, `corrects 2026-10 usage +a .* 2,000 +0 +1,000 `, s.cli(t, "statement", "2026-11"), name)

		first := make(map[export.Format]string)
		for _, format := range export.Formats {
			first[format] = s.cli(t, "statement", "2026-10", "--format", string(format))
		}
		s.cli(t, "reopen", "2026-10", "--reason", "late usage")
		assert.Contains(t, s.cli(t, "close", "2026-10", "--force", "a sample", "--by", "ann"), "closed at EUR 7000.00, by ann. Revision 2.", name)
		for format, frozen := range first {
			assert.Equal(t, frozen, s.cli(t, "statement", "2026-10", "--format", string(format), "--revision", "1"), name)
		}
		assert.NotContains(t, s.cli(t, "statement", "2026-11"), "corrects 2026-10", name)
		assert.Regexp(t, `(?s)invoice .*close .*finance.*reopen .*close .*ann`, s.cli(t, "audit"), name)
	}
}

func writeFormats(t *testing.T, path string) {
	t.Helper()
	s := newStack(t, setup{split: true})
	s.send(t, newRequest(1, "a", time.Second).traces())
	s.drain(t)
	s.cli(t, "bill", "2026-10", "main", "7000")
	s.cli(t, "close", "2026-10", "--force", "a sample", "--by", "finance")
	for _, format := range export.Formats {
		s.cli(t, "statement", "2026-10", "--format", string(format), "--output", filepath.Join(s.dataDir, "closed"+format.Extension()))
	}
	s.service.stop(t)
	s.langfuse.Fail(1000, http.StatusInternalServerError)
	s.send(t, newRequest(2, "a", time.Second).traces())
	await(t, func() error {
		if statuses := s.langfuse.Statuses(); statuses[len(statuses)-1] == http.StatusOK {
			return errors.New("the second request is still held")
		}
		return nil
	})
	third := newRequest(3, "a", time.Second)
	s.send(t, spantest.Traces(third.auth, third.call))
	s.collector.stop(t)

	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(s.dataDir)), archive.Close(), file.Close()))
}
