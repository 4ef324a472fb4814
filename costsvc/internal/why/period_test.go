package why_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/why"
)

func TestPeriodsAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	madrid, err := time.LoadLocation("Europe/Madrid")
	require.NoError(t, err)
	now := time.Date(2026, 10, 25, 15, 30, 0, 0, madrid) // the clocks went back that night
	for bounds, want := range map[[2]string]string{
		{"", ""}:                          "25 14:30 +01, 25 15:30",
		{"14:00", ""}:                     "25 14:00 +01, 25 15:30",
		{" 9:05", "now"}:                  "25 09:05 +01, 25 15:30",
		{"2 PM", ""}:                      "25 14:00 +01, 25 15:30",
		{"16:00", ""}:                     "24 16:00 +02, 25 15:30",
		{"16:00", "17:00"}:                "24 16:00 +02, 24 17:00",
		{"23:00", "01:00"}:                "24 23:00 +02, 25 01:00",
		{"14:00", "16:00"}:                "25 14:00 +01, 25 15:30",
		{"2h", "30m"}:                     "25 13:30 +01, 25 15:00",
		{"1h30m", ""}:                     "25 14:00 +01, 25 15:30",
		{"90 minutes ago", ""}:            "25 14:00 +01, 25 15:30",
		{"now-1.5h", ""}:                  "25 14:00 +01, 25 15:30",
		{"3d", ""}:                        "22 16:30 +02, 25 15:30",
		{"yesterday 14:00", "today"}:      "24 14:00 +02, 25 00:00",
		{"2026-10-14", "2026-10-15"}:      "14 00:00 +02, 15 00:00",
		{"2026-10-14 14:00", "15:00"}:     "14 14:00 +02, 14 15:00",
		{"2h", "2026-10-14T14:00"}:        "14 12:00 +02, 14 14:00",
		{"2026-10-25T12:00:00Z", ""}:      "25 13:00 +01, 25 15:30",
		{"2026-10-25T14:00:00 02:00", ""}: "25 13:00 +01, 25 15:30",
		{"today", "2199-01-01"}:           "25 00:00 +02, 25 15:30",
	} {
		p, err := why.ParsePeriod(bounds[0], bounds[1], now)
		require.NoError(t, err, bounds)
		assert.Equal(t, want, p.From.Format("2 15:04 -07, ")+p.To.Format("2 15:04"), bounds)
	}
	for bounds, want := range map[[2]string]string{
		{"14", ""}: `since: "14" is not a time such as 14:00`, {"25:00", ""}: "is not a time", {"500ms", ""}: "is not a time", {"2 months", ""}: "is not a time",
		{"1h", "soon"}: "until: ", {"2026-11-01", ""}: "still to come", {"1h", "2h"}: "a minute before until", {"0h", ""}: "a minute before until",
		{"999999999w", ""}: "at most 366 days", {"0001-01-01", "0001-01-02"}: "before 1980",
	} {
		_, err := why.ParsePeriod(bounds[0], bounds[1], now)
		assert.ErrorContains(t, err, want, bounds)
	}
}
