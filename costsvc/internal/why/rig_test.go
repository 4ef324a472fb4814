package why_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/why"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

var monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

type rig struct {
	log    *requestlog.Log
	prices requestlog.Timeline
	scope  *auth.Scope
}

func newRig(t testing.TB, pools string, sightings []*sighting.Sighting) *rig {
	t.Helper()
	books, _ := ledgertest.Open(t, t.TempDir())
	return rigOn(t, books, pools, sightings)
}

func rigOn(t testing.TB, books *ledger.Ledger, pools string, sightings []*sighting.Sighting) *rig {
	t.Helper()
	require.NoError(t, books.Record(t.Context(), sightings))
	log, err := books.Log(t.Context())
	require.NoError(t, err)
	return &rig{log: log, prices: requestlog.Uniform(ledgertest.Config(t, pools).Tariff)}
}

// ask takes filters as names and values. It holds every answer to what all must meet.
func (r *rig) ask(t testing.TB, from time.Time, length time.Duration, filters ...string) *costapi.Why {
	t.Helper()
	q := why.Question{Period: why.Period{From: from, To: from.Add(length)}, Currency: "EUR", Filters: url.Values{}, Selection: requestlog.Selection{Timeline: r.prices, Scope: r.scope}}
	for i := 0; i < len(filters); i += 2 {
		q.Filters.Set(filters[i], filters[i+1])
		q.Selection.Filters = append(q.Selection.Filters, requestlog.Filter{Name: filters[i], Values: filters[i+1 : i+2]})
	}
	answer, err := why.Explain(t.Context(), r.log, q)
	require.NoError(t, err)
	for _, m := range answer.Measures {
		if m.Now != nil {
			left := m.Now.Sub(*m.Before)
			for _, part := range m.Parts {
				left = left.Sub(part.Change)
			}
			require.True(t, left.IsZero(), "the parts of %s miss the change by %s", m.Measure, left)
		}
	}
	return answer
}
