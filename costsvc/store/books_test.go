package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// fleet costs 10, 1 and 2 an hour, and 10,000 output tokens cost 1. The pool "added" is configured only after a while.
const (
	fleet = `usd_rate: 1.25
cost_centres: {teams: [{team: a, cost_centre: A}, {team: b, cost_centre: B}, {team: c, cost_centre: C}]}
pools:
  - {name: big, from: 2025-01-01, until: 2025-04-01, gpus: 4, cost_per_gpu_hour: 2.50, models: [m], price_per_million: {input: 1, output: 100}}
  - {name: small, from: 2025-01-01, until: 2025-04-01, gpus: 1, cost_per_gpu_hour: 1, models: [s], price_per_million: {input: 1, output: 100}}
`
	addedPool    = "  - {name: added, from: 2025-01-01, until: 2025-04-01, gpus: 1, cost_per_gpu_hour: 2, models: [x], price_per_million: {input: 1, output: 100}}\n"
	billedMonths = 3
)

var (
	firstBilled = statement.MonthOf(time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC))
	hourlyCents = map[string]statement.Money{"big": 1000, "small": 100, "added": 200}
)

// account is a month's sum of one pool, or of one team's usage or adjustments.
type account struct {
	month      statement.Month
	what, name string
}

type revisionFile struct {
	month    statement.Month
	revision int
}

// bookkeeper does things to the books, and keeps its own plain account of what is due.
type bookkeeper struct {
	*testing.T
	random *rand.Rand
	cfg    *config.Config
	store  store.Store
	ledger *ledger.Ledger
	// replicas share the store, and each has its own caches.
	replicas [2]*statement.Books
	pools    []string

	due         map[account]statement.Money
	invoices    map[account]map[string]statement.Money
	adjustments []*statement.Event
	revisions   map[statement.Month]int
	closedWith  map[statement.Month][]string
	files       map[revisionFile][]byte
	actions     []statement.Action
}

func allThatWasBookedEqualsAllThatWasBilled(t *testing.T, k kind) {
	for seed := range k.seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := &bookkeeper{
				T: t, random: rand.New(rand.NewPCG(seed, 13)), cfg: k.config(t), pools: []string{"big", "small"},
				due: map[account]statement.Money{}, invoices: map[account]map[string]statement.Money{},
				revisions: map[statement.Month]int{}, closedWith: map[statement.Month][]string{}, files: map[revisionFile][]byte{},
			}
			b.start()
			defer func() { require.NoError(t, b.store.Close()) }()
			steps := []func(statement.Month){b.use, b.use, b.invoice, b.invoice, b.withdraw, b.adjust, b.unadjust, b.close, b.correct, b.reopen, b.reopen, b.reopen, b.observe, b.restart}
			for i := range 40 {
				steps[b.random.IntN(len(steps))](firstBilled + statement.Month(b.random.IntN(billedMonths)))
				if b.cfg.Storage.IsEmbedded() || i%10 == 9 { // on the servers a check takes dozens of round trips
					b.check()
				}
			}
			for month := range statement.Month(billedMonths + 1) {
				b.close(firstBilled + month)
			}
			b.check()
			require.Empty(t, b.statement(b.books(), firstBilled+billedMonths+1).Lines, "nothing is left to book")
			b.checkRecords()
		})
	}
}

func (b *bookkeeper) start() {
	var err error
	b.store, err = store.Open(b.Context(), b.cfg)
	require.NoError(b, err)
	b.ledger = ledgertest.On(b.store)
	text := fleet
	if len(b.pools) > 2 {
		text += addedPool
	}
	// The idle policy changes between restarts, and so between a month's revisions.
	settings := ledgertest.Config(b, text+"idle: "+pick(b.random, "platform", "spread")).StatementSettings()
	for i := range b.replicas {
		b.replicas[i] = statement.NewBooks(b.ledger, b.store, settings, func(s *statement.Statement) (statement.Files, error) {
			data, err := export.Render(s, export.JSON)
			return statement.Files{statement.JSONFormat: data}, err
		})
	}
}

func (b *bookkeeper) books() *statement.Books { return pick(b.random, b.replicas[:]...) }

func (b *bookkeeper) statement(books *statement.Books, month statement.Month) *statement.Statement {
	s, err := books.Statement(b.Context(), month)
	require.NoError(b, err)
	return s
}

func (b *bookkeeper) restart(statement.Month) {
	require.NoError(b, b.store.Close())
	b.pools = []string{"big", "small", "added"}
	b.start()
}

func (b *bookkeeper) someHour(month statement.Month) time.Time {
	return month.In(time.UTC).From.Add(time.Duration(b.random.IntN(24*27)) * time.Hour)
}

func (b *bookkeeper) use(month statement.Month) {
	team, euros := pick(b.random, "a", "b", "c"), 1+b.random.Int64N(500)
	call := ledgertest.Call(team, b.someHour(month).Add(time.Minute))
	call.Model, call.Tokens = pick(b.random, "m", "s"), sighting.Tokens{Output: euros * 10_000}
	record(b, b.ledger, call)
	b.due[account{month, "usage", team}] += statement.Money(100 * euros)
}

func (b *bookkeeper) observe(month statement.Month) {
	from := b.someHour(month)
	require.NoError(b, b.ledger.MarkObserved(b.Context(), ledger.Range{From: from, To: from.Add(20 * time.Hour)}))
}

func (b *bookkeeper) invoice(month statement.Month) {
	cents := statement.Money(b.random.Int64N(200_000))
	request := statement.InvoiceRequest{Month: month, ID: pick(b.random, "", "1", "2"), Amount: cents.String(), Split: statement.SplitWeights}
	if b.random.IntN(2) == 0 {
		cents -= cents % 4
		request.Currency, request.Amount = "USD", (cents / 4 * 5).String()
	}
	for _, i := range b.random.Perm(len(b.pools))[:1+b.random.IntN(len(b.pools))] {
		request.Pools = append(request.Pools, statement.InvoicePart{Pool: b.pools[i], Weight: fmt.Sprint(1 + b.random.IntN(7)), GPUHours: pick(b.random, "", "100")})
	}
	receipts, err := b.books().RecordInvoices(b.Context(), []statement.InvoiceRequest{request}, "controller", false)
	require.NoError(b, err)
	b.actions = append(b.actions, statement.ActionInvoice)
	for pool, standing := range b.invoices {
		if pool.month == month && request.ID != "" {
			delete(standing, request.ID)
		}
	}
	for _, part := range receipts[0].Invoices {
		pool := account{month, "pool", part.Pool}
		if delete(b.invoices[pool], ""); request.ID == "" || b.invoices[pool] == nil {
			b.invoices[pool] = map[string]statement.Money{}
		}
		b.invoices[pool][request.ID], cents = part.Amount, cents-part.Amount
	}
	require.Zero(b, cents, "the parts sum to the invoice")
}

func (b *bookkeeper) withdraw(month statement.Month) {
	pool := account{month, "pool", pick(b.random, b.pools...)}
	what := statement.Withdrawal{Pool: pool.name, Invoice: pick(b.random, "", "1")}
	_, stands := b.invoices[pool][what.Invoice]
	stands = stands || (what.Invoice == "" && len(b.invoices[pool]) > 0)
	_, err := b.books().Withdraw(b.Context(), month, what, "controller", "a test")
	require.Equal(b, stands, err == nil, err)
	if stands {
		maps.DeleteFunc(b.invoices[pool], func(id string, _ statement.Money) bool { return what.Invoice == "" || id == what.Invoice })
		b.actions = append(b.actions, statement.ActionWithdrawal)
	}
}

func (b *bookkeeper) adjust(month statement.Month) {
	event, err := b.books().Adjust(b.Context(), month, statement.Adjustment{
		Amount: statement.Money(1 + b.random.IntN(9999)), Reason: "a test",
		From: statement.Party{Platform: true}, To: statement.Party{Team: pick(b.random, "a", "b"), CostCentre: pick(b.random, "", "Z")},
	}, "controller")
	require.NoError(b, err)
	b.adjustments, b.actions = append(b.adjustments, event), append(b.actions, statement.ActionAdjustment)
}

func (b *bookkeeper) unadjust(month statement.Month) {
	if i := slices.IndexFunc(b.adjustments, func(e *statement.Event) bool { return e.Month == month }); i >= 0 {
		_, err := b.books().Withdraw(b.Context(), month, statement.Withdrawal{Adjustment: b.adjustments[i].Adjustment.ID}, "controller", "a test")
		require.NoError(b, err)
		b.adjustments, b.actions = slices.Delete(b.adjustments, i, i+1), append(b.actions, statement.ActionWithdrawal)
	}
}

func (b *bookkeeper) close(month statement.Month) {
	s, err := b.books().Close(b.Context(), month, "controller", "a test")
	require.NoError(b, err)
	if b.closedWith[month] == nil {
		b.closedWith[month], b.revisions[month], b.actions = b.pools, b.revisions[month]+1, append(b.actions, statement.ActionClose)
		b.files[revisionFile{month, s.Revision}], err = b.store.ClosedFile(b.Context(), month, statement.JSONFormat)
		require.NoError(b, err)
	}
	require.Equal(b, b.revisions[month], s.Revision)
}

// correct leaves a closed month with corrections in the next, closed one. Single steps seldom get there.
func (b *bookkeeper) correct(month statement.Month) {
	month = min(month, firstBilled+billedMonths-2)
	b.close(month)
	pick(b.random, b.use, b.invoice, b.adjust)(month)
	b.close(month + 1)
}

func (b *bookkeeper) reopen(month statement.Month) {
	_, err := b.books().Reopen(b.Context(), month, "controller", "a test")
	if b.closedWith[month] == nil {
		require.ErrorIs(b, err, statement.ErrNotClosed)
		return
	}
	require.NoError(b, err)
	b.closedWith[month], b.actions = nil, append(b.actions, statement.ActionReopen)
}

func (b *bookkeeper) poolsOf(month statement.Month) []string {
	if frozen := b.closedWith[month]; frozen != nil {
		return frozen
	}
	return b.pools
}

func (b *bookkeeper) billed() map[account]statement.Money {
	billed := maps.Clone(b.due)
	for month := firstBilled; month < firstBilled+billedMonths; month++ {
		for name, hourly := range hourlyCents {
			pool := account{month, "pool", name}
			// A month that was closed without a pool has only that pool's invoices.
			if len(b.invoices[pool]) == 0 && slices.Contains(b.poolsOf(month), name) {
				billed[pool] = hourly * statement.Money(month.In(time.UTC).Duration()/time.Hour)
			}
			for _, cents := range b.invoices[pool] {
				billed[pool] += cents
			}
		}
	}
	for _, event := range b.adjustments {
		billed[account{event.Month, "adjustment", event.Adjustment.To.Team}] += event.Amount
		billed[account{event.Month, "adjustment", ""}] -= event.Amount
	}
	return billed
}

// check adds up the latest statement of each month, closed or open, and one month more for the last corrections.
func (b *bookkeeper) check() {
	books, left := b.books(), b.billed()
	for month := firstBilled; month <= firstBilled+billedMonths; month++ {
		s := b.statement(books, month)
		require.Equal(b, b.closedWith[month] != nil, s.Status == statement.Closed, month)
		total := s.Total
		for _, line := range s.Lines {
			of, kind := cmp.Or(line.CorrectsMonth, month), cmp.Or(line.CorrectsKind, line.Kind)
			if total -= line.Amount; kind != statement.KindAdjustment {
				left[account{of, "pool", line.Pool}] -= line.Amount
			}
			if kind == statement.KindUsage || kind == statement.KindAdjustment {
				left[account{of, string(kind), line.Team}] -= line.Amount
			}
		}
		require.Zero(b, total, "the lines of %s sum to its total", month)
	}
	maps.DeleteFunc(left, func(_ account, cents statement.Money) bool { return cents == 0 })
	require.Empty(b, left, "billed less booked, after %v", b.actions)
}

func (b *bookkeeper) checkRecords() {
	for key, want := range b.files {
		got, err := b.books().RevisionFile(b.Context(), key.month, key.revision, statement.JSONFormat)
		require.NoError(b, err)
		require.Equal(b, string(want), string(got))
	}
	events, err := b.books().Audit(b.Context(), firstBilled, firstBilled+billedMonths)
	require.NoError(b, err)
	var actions []statement.Action
	for _, event := range events {
		actions = append(actions, event.Action)
	}
	require.Equal(b, b.actions, actions)
}
