//go:build live

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThePageShowsATeamItsOwnMonth(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: testPool + "request_retention: 0s\nauth: {ingest: ingest, teams: [{token: of-team, teams: mine}]}"})
	s.recordRivals(t, time.Date(2026, 10, 14, 9, 0, 0, 0, time.UTC))
	tab := openPageTab(t, "http://anyone:of-team@"+s.httpAddr+"/?month=2026-10")
	tab.shows("#headline", "0.30")
	tab.shows("#teams", "mine-alias")
	text := pageValue[string](tab, "document.body.innerText")
	assert.NotContains(t, text, "rival")
	assert.NotContains(t, text, "No pool is configured")
	assert.Empty(t, tab.seenProblems())
}
