//go:build live

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func chargedProvidersCount(t *testing.T, b *pageBrowser) {
	s := newStack(t, setup{extra: "external: charge\nusd_rate: 1.25\n" + ledgertest.Pool})
	var calls []*sighting.Sighting
	for _, dollars := range []float64{10, 0} {
		call := ledgertest.Call("a", ledgertest.At(t, "2026-10-15T00:00:00Z"))
		call.Model, call.Provider, call.GatewayCost, call.Caller.EndUser = "gpt", "openai", sighting.NanoUSDOf(dollars), "ann"
		calls = append(calls, call)
	}
	postSightings(t, s, calls)

	assert.Regexp(t, `ann +a( +0\.00){3} +8\.00 +0\.00 +8\.00\n`, s.cli(t, "showback", "2026-10"))
	assert.Regexp(t, `Total .* 8\.000000 +8\.000000\n`, s.cli(t, "usage", "--month", "2026-10"))
	tab := b.open(t, s.client.URL+"/?month=2026-10")
	tab.shows("main", "€7,448.00", "Providers €8.00", "1.25 USD per EUR", "There is no provider cost for 1 call to providers")
	tab.shows("#payers", "Providers", "€8.00")
	assert.Empty(t, tab.seenProblems())
}
