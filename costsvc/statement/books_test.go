package statement_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// spot is a second pool for the first hour of hours. Its replicas are never counted.
const spot = `  - {name: spot, from: 2026-10-15T00:00:00Z, until: 2026-10-15T01:00:00Z, gpus: observed, gpus_per_replica: 1, cost_per_gpu_hour: 5,
     metrics: ["http://127.0.0.1:1/metrics"], models: [s], price_per_million: {input: 1, output: 1}}
`

func inMarch(t *testing.T, test func(*testing.T)) { at(t, "2027-03-01T00:00:00Z", test) }

func (o *office) invoice(requests ...statement.InvoiceRequest) []statement.Receipt {
	receipts, err := o.books.RecordInvoices(o.t.Context(), requests, "controller", false)
	require.NoError(o.t, err)
	return receipts
}

func invoiceOf(id, pool, amount string) statement.InvoiceRequest {
	return statement.InvoiceRequest{Month: october, ID: id, Pools: []statement.InvoicePart{{Pool: pool, Amount: amount}}}
}

func (o *office) withdraw(what statement.Withdrawal) {
	_, err := o.books.Withdraw(o.t.Context(), october, what, "controller", "a test")
	require.NoError(o.t, err)
}

func (o *office) reopen(month statement.Month) {
	_, err := o.books.Reopen(o.t.Context(), month, "controller", "a test")
	require.NoError(o.t, err)
}

func (o *office) audit() (events []string) {
	all, err := o.books.Audit(o.t.Context(), october, october+12)
	require.NoError(o.t, err)
	for _, e := range all {
		events = append(events, fmt.Sprint(e.Month, " ", e.Action, " ", e.Currency, " ", e.Amount, " ", e.By, " ", e.Verified))
	}
	return events
}

func (o *office) costs() string {
	pools := o.statement(october).Pools
	return fmt.Sprint(pools[0].Cost, pools[1].Cost)
}

func TestAnInvoiceIsSplitAndConvertedToTheCent(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(1)+spot+"usd_rate: [{from: 2026-01-01, rate: 2}, {from: 2026-10-31, rate: 3}, {from: 2026-11-01, rate: 4}]")
		both := []statement.InvoicePart{{Pool: "spot"}, {Pool: "main"}}
		for want, request := range map[string]statement.InvoiceRequest{
			"50.01 50.00": {Split: statement.SplitEqual, Pools: both},
			"66.67 33.34": {Split: statement.SplitCost, Pools: both},
			"80.01 20.00": {Split: statement.SplitGPUHours, Pools: both},
			"40.00 60.01": {Split: statement.SplitGPUHours, Pools: []statement.InvoicePart{{Pool: "spot", GPUHours: "6"}, {Pool: "main"}}},
			"0.00 100.01": {Split: statement.SplitWeights, Pools: []statement.InvoicePart{{Pool: "spot", Weight: "0.5"}, {Pool: "main", Weight: "0"}}},
			"16.67 16.67": {Split: statement.SplitEqual, Pools: both, Currency: "USD"},
			"5.00 5.00":   {Split: statement.SplitEqual, Pools: both, Currency: "CHF", Rate: "10"},
		} {
			request.Month, request.Amount = october, "100.01"
			assert.False(t, o.invoice(request)[0].Unchanged)
			assert.Equal(t, want, o.costs())
			assert.True(t, o.invoice(request)[0].Unchanged)
		}
		assert.Len(t, o.audit(), 7)
	})
}

func TestInvoicesAddUpByIDAndAreRecordedAllOrNone(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(1)+spot)
		for cause, second := range map[string]statement.InvoiceRequest{
			`invoice B: pool spot: "1,5"`: invoiceOf("B", "spot", "1,5"), "invoice A is given twice": invoiceOf("A", "spot", "1"),
			"pool main is given twice": invoiceOf("", "main", "1"), "needs a month": {},
		} {
			_, err := o.books.RecordInvoices(t.Context(), []statement.InvoiceRequest{invoiceOf("A", "main", "1"), second}, "controller", false)
			require.ErrorContains(t, err, cause)
		}
		assert.Empty(t, o.audit())

		o.bill(october, 9900)
		o.invoice(invoiceOf("A", "main", "20"), invoiceOf("B", "main", "3"))
		assert.Equal(t, "23.00 5.00", o.costs())
		o.invoice(invoiceOf("A", "spot", "21"))
		assert.Equal(t, "3.00 21.00", o.costs(), "the same id replaces the whole invoice")
		o.withdraw(statement.Withdrawal{Invoice: "B"})
		assert.Equal(t, "10.00 21.00", o.costs(), "what it replaced stays replaced")
		assert.NotContains(t, strings.Join(o.statement(october).Method, " "), "99.00")

		o.configure(hours(1))
		assert.Contains(t, fmt.Sprint(o.statement(october).Blockers), "An invoice of 21.00 is in no total")
		o.withdraw(statement.Withdrawal{Pool: "spot"})
		assert.NotContains(t, fmt.Sprint(o.statement(october).Blockers), "invoice")
	})
}

func TestInvoicedGPUHoursStandInForCountedOnes(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, "pools:\n"+spot+"idle: spread").watch(october)
		call := spend("a", 2, firstHour)
		call.Model = "s"
		o.record(call)
		assert.Equal(t, statement.ReasonUnmetered, o.statement(october).Blockers[0].Reason)
		request := invoiceOf("A", "spot", "8")
		request.Pools[0].GPUHours = "3.5"
		o.invoice(request)
		s, err := o.books.Close(t.Context(), october, "controller", "")
		require.NoError(t, err)
		assert.Equal(t, []string{"usage a 2.00", "idle a 6.00"}, brief(s))
		assert.Equal(t, "3.5 0 0.25", fmt.Sprint(s.Pools[0].GPUHours, s.Pools[0].UnmeteredHours, s.Pools[0].Recovery))
		assert.Empty(t, o.statement(october+1).Lines)
	})
}

func TestAPoolThatWasAddedAfterTheCloseIsBilledAsACorrection(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(1)).watch(october)
		call := spend("a", 2, firstHour)
		call.Model = "s"
		o.record(call)
		o.close(october)
		o.configure(hours(1) + spot)
		assert.Empty(t, o.statement(october+1).Lines)
		assert.True(t, o.invoice(invoiceOf("A", "spot", "8"))[0].Closed)
		o.configure(hours(1) + strings.Replace(spot, "output: 1", "output: 3", 1))
		assert.Equal(t, []string{"2026-10/usage a 2.00", "2026-10/unmetered  6.00"}, brief(o.close(october+1)), "at its rates when the invoice was recorded")
		assert.Empty(t, o.statement(october+2).Lines)
		o.withdraw(statement.Withdrawal{Invoice: "A"})
		assert.Equal(t, "-8.00", o.statement(october+2).Total.String())
	})
}

func TestAReopenedMonthTakesBackWhatALaterOneBookedForIt(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(1)).watch(october)
		o.close(october)
		otherReplica := o.books
		o.configure(hours(1))
		o.bill(october, 1200)
		assert.Equal(t, "2.00", o.close(october+1).Total.String())

		o.reopen(october)
		closed, err := otherReplica.Closed(t.Context(), october)
		require.NoError(t, err)
		assert.Nil(t, closed)
		second := o.close(october)
		assert.Equal(t, []string{"idle  12.00", "2026-10/idle  -2.00"}, brief(second))
		assert.Equal(t, 2, second.Revision)
		assert.Empty(t, o.statement(october+2).Lines)

		o.reopen(october + 1)
		assert.Equal(t, []string{"2026-10/idle  2.00"}, brief(o.statement(october+1)))
		o.reopen(october)
		assert.Equal(t, []string{"idle  12.00"}, brief(o.statement(october)))
		assert.Empty(t, o.statement(october+1).Lines)
	})
}

func TestAnAdjustmentNetsToZeroAndIsBookedOnce(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(1)+"cost_centres: {teams: [{team: a, cost_centre: X}, {team: b, cost_centre: Y}]}").watch(october)
		o.record(spend("a", 4, firstHour))
		adjust := func(id string, cents statement.Money, to statement.Party) error {
			_, err := o.books.Adjust(t.Context(), october, statement.Adjustment{ID: id, Amount: cents, From: statement.Party{Team: "a"}, To: to, Reason: "why"}, "controller")
			return err
		}
		for range 2 {
			require.NoError(t, adjust("one", 100, statement.Party{Team: "b"}))
		}
		require.ErrorContains(t, adjust("one", 101, statement.Party{Team: "b"}), "another adjustment")
		assert.Equal(t, []string{"usage aX 4.00", "idle  6.00", "adjustment aX -1.00", "adjustment bY 1.00"}, brief(o.close(october)))
		assert.Empty(t, o.statement(october+1).Lines)

		require.NoError(t, adjust("", 50, statement.Party{CostCentre: "Z"}))
		assert.Equal(t, []string{"2026-10/adjustment aX -0.50", "2026-10/adjustment aZ 0.50"}, brief(o.close(october+1)))
		o.withdraw(statement.Withdrawal{Adjustment: "one"})
		assert.Equal(t, []string{"2026-10/adjustment aX 1.00", "2026-10/adjustment bY -1.00"}, brief(o.statement(october+2)))
	})
}

func TestHoursThatAreObservedAfterTheCloseCorrectItWithoutARestart(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		o := newOffice(t, hours(5)+"idle: spread")
		o.record(spend("a", 1, firstHour))
		o.close(october)
		assert.Empty(t, o.statement(october+1).Lines)
		running := brief(o.watch(october).statement(october + 1))
		assert.Equal(t, []string{"2026-10/idle a 40.00", "2026-10/unmetered  -40.00"}, running)
		o.configure(hours(5) + "idle: spread")
		assert.Equal(t, running, brief(o.statement(october+1)))
	})
}

func TestTheAuditTrailHasWhatWasStoredWithoutEntriesAndVerifiedNames(t *testing.T) {
	inMarch(t, func(t *testing.T) {
		earlier, o := newOffice(t, hours(1)), newOffice(t, hours(1))
		earlier.bill(october, 900)
		files, err := api.Exports(earlier.close(october))
		require.NoError(t, err)
		require.NoError(t, o.store.SaveInvoice(t.Context(), statement.Invoice{Month: october, Pool: "main", Amount: 900, By: "ann", At: ledgertest.At(t, "2026-11-03T00:00:00Z")}))
		require.NoError(t, o.store.SaveClosed(t.Context(), october, files))
		assert.Empty(t, o.statement(october+1).Lines)

		time.Sleep(time.Hour)
		_, err = o.books.Reopen(auth.WithCaller(t.Context(), auth.Caller{Name: "bob@example.com"}), october, "bob@example.com", "a test")
		require.NoError(t, err)
		o.withdraw(statement.Withdrawal{Pool: "main"})
		assert.Equal(t, 2, o.close(october).Revision)
		assert.Equal(t, []string{
			"2026-10 invoice EUR 9.00 ann false", "2026-10 close EUR 9.00 controller false", "2026-10 reopen EUR 9.00 bob@example.com true",
			"2026-10 withdrawal EUR 9.00 controller false", "2026-10 close EUR 10.00 controller false",
		}, o.audit())
	})
}
