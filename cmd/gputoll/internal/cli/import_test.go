package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/config"
)

func TestImportRange(t *testing.T) {
	cfg, err := config.Parse([]byte("timezone: Europe/Madrid\nrequest_retention: 720h"))
	require.NoError(t, err)
	now := time.Date(2026, 10, 20, 12, 0, 0, 0, time.UTC)

	within, err := importRange(cfg, "2026-09-21", "", now)
	require.NoError(t, err)
	require.Equal(t, time.Date(2026, 9, 20, 22, 0, 0, 0, time.UTC), within.From.UTC())
	require.Equal(t, now, within.To)

	for _, bad := range []struct{ since, until, message string }{
		{"2026-09-20", "", "use --since 2026-09-21 or later"},
		{"2026-10-02", "2026-10-01", "must be before --until"},
		{"yesterday", "", "--since: "},
		{"2026-10-01", "01/11/2026", "--until: "},
	} {
		_, err := importRange(cfg, bad.since, bad.until, now)
		require.ErrorContains(t, err, bad.message)
	}
}

func TestProgressBarStaysWithinItsWidth(t *testing.T) {
	require.Equal(t, "[                              ]   0%  0 of 0 rows", progressBar(spendlog.Progress{}))
	require.Equal(t, "[###############               ]  50%  1,000 of 2,000 rows", progressBar(spendlog.Progress{Read: 1000, Total: 2000}))
	require.Equal(t, "[##############################] 100%  3 of 3 rows", progressBar(spendlog.Progress{Read: 3, Total: 2}))
}
