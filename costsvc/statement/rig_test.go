package statement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

var october = statement.MonthOf(time.Date(2026, time.October, 1, 0, 0, 0, 0, time.UTC))

// hours is the test pool, which costs 10 an hour, for the first hours of 15 October.
func hours(n int) string {
	return fmt.Sprintf(`
pools:
  - name: main
    from: 2026-10-15T00:00:00Z
    until: 2026-10-15T%02d:00:00Z
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: ["m*"]
    services: ["vllm*"]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
`, n)
}

// firstHour lies in the first hour of that pool.
var firstHour = time.Date(2026, time.October, 15, 0, 30, 0, 0, time.UTC)

// office is a ledger and its books.
type office struct {
	t      testing.TB
	ledger *ledger.Ledger
	store  *sqlite.Store
	books  *statement.Books
}

func newOffice(t testing.TB, config string) *office {
	t.Helper()
	o := &office{t: t}
	o.ledger, o.store = ledgertest.Open(t, t.TempDir())
	o.configure(config)
	return o
}

// configure is a restart with another configuration.
func (o *office) configure(config string) {
	o.books = statement.NewBooks(o.ledger, o.store, ledgertest.Config(o.t, config).StatementSettings(), api.Exports)
}

func (o *office) watch(month statement.Month) *office {
	require.NoError(o.t, o.ledger.MarkObserved(o.t.Context(), ledger.Range{From: (month - 1).In(time.UTC).From, To: (month + 1).In(time.UTC).To}))
	return o
}

func (o *office) record(sightings ...*sighting.Sighting) {
	require.NoError(o.t, o.ledger.Record(o.t.Context(), sightings))
}

// spend is a call that costs a number of euros on the test pool.
func spend(team string, euros int64, end time.Time) *sighting.Sighting {
	call := ledgertest.Call(team, end)
	call.Tokens = sighting.Tokens{Output: euros * 1_000_000}
	return call
}

func (o *office) statement(month statement.Month) *statement.Statement {
	s, err := o.books.Statement(o.t.Context(), month)
	require.NoError(o.t, err)
	return s
}

func (o *office) close(month statement.Month) *statement.Statement {
	s, err := o.books.Close(o.t.Context(), month, "controller", "a test")
	require.NoError(o.t, err)
	return s
}

func (o *office) bill(month statement.Month, cents statement.Money) {
	_, err := o.books.Bill(o.t.Context(), month, "main", cents, "controller")
	require.NoError(o.t, err)
}

// brief writes each line as its kind, who it is for and its amount.
func brief(s *statement.Statement) (lines []string) {
	for _, line := range s.Lines {
		kind := string(line.Kind)
		if line.Kind == statement.KindCorrection {
			kind = fmt.Sprint(line.CorrectsMonth, "/", line.CorrectsKind)
		}
		lines = append(lines, fmt.Sprintf("%s %s%s%s %s", kind, line.Team, line.Cause, line.CostCentre, line.Amount))
	}
	return lines
}
