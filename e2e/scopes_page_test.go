//go:build live

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func aTeamSeesOnlyItsOwn(t *testing.T, b *pageBrowser, s *stack) {
	month := lastMonthsMiddle().Format("2006-01")
	tab := b.open(t, "http://anyone:of-team@"+s.httpAddr+"/?month="+month)
	tab.shows("#headline", "0.30")
	tab.shows("#payers", "mine-alias")
	tab.shows("footer", "You see only mine.")
	assert.Zero(t, tab.count("#closing button, #history"))
	tab.fits("team-statement")

	for _, view := range append([]string{"run&id=one-session", "request&id=one-session", "latency&region_min=0"}, pageViews...) {
		tab.visit("?month=" + month + "&view=" + view)
		for _, hidden := range []string{"rival", "team-0", "No pool is configured"} {
			assert.NotContains(t, tab.text("body"), hidden, view)
		}
	}
	tab.visit("?view=explore&by=key&month=" + month)
	tab.shows("#series", "mine-prod")
	assert.Empty(t, tab.seenProblems(), "the page asks for nothing that a team is refused")
}
