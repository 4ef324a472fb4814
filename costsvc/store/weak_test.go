package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// A call without an id or an engine span takes any lone span with its counts that ended within a minute.
func weakMatchesGoByAllThatIsKnown(t *testing.T, k kind) {
	type pass = []*sighting.Sighting
	border := time.Unix(0, ledger.BucketOf(monthEnd.UnixNano()).Start())
	withoutID := func(end time.Duration) (call, engine *sighting.Sighting) {
		call = ledgertest.Call("a", border.Add(end))
		engine, call.ResponseID = ledgertest.Engine(call), ""
		return call, engine
	}
	call, own := withoutID(-time.Millisecond)
	rival, _ := withoutID(-time.Second)
	_, stray := withoutID(30 * time.Second)
	beyond := served("", border.Add(time.Second+time.Millisecond))
	_, prefill := withoutID(-5 * time.Minute)
	prefill.ResponseID, prefill.Tokens.Output = stray.ResponseID, 1
	long, decode := *call, *stray
	long.Start, decode.Start = prefill.Start-int64(time.Minute), prefill.End
	for name, passes := range map[string][]pass{
		"a span at the edge of what a pass reads, whose call lies beyond": {beyond, {call, rival}},
		"the call comes again with its own span":                          {{call, stray}, append(slices.Repeat(pass{call}, 50), own)},
		"only one half of a lone request fits":                            {{prefill, &decode}, {&long}},
	} {
		t.Run(name, func(t *testing.T) {
			s := k.open(t)
			books := ledgertest.On(s)
			for _, sightings := range passes {
				record(t, books, sightings...)
			}
			requireRequestsOf(t, s, slices.Concat(passes...))
		})
	}
}
