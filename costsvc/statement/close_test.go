package statement_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestAMonthClosesOnlyWhenItHasEndedAndSettledOrWithAReason(t *testing.T) {
	at(t, "2026-10-31T23:00:00Z", func(t *testing.T) {
		o := newOffice(t, hours(2))
		o.record(spend("a", 1, firstHour))
		reasons := func(force string) (found []statement.Reason) {
			_, err := o.books.Close(t.Context(), october, "controller", force)
			var refusal *statement.NotReadyError
			require.ErrorAs(t, err, &refusal)
			for _, blocker := range refusal.Blockers {
				found = append(found, blocker.Reason)
			}
			return found
		}
		assert.Contains(t, reasons("hurry"), statement.ReasonUnfinished)
		time.Sleep(2 * time.Hour)
		assert.Equal(t, []statement.Reason{statement.ReasonSettling, statement.ReasonUnmetered}, reasons(""))
		time.Sleep(24 * time.Hour)
		assert.Equal(t, []statement.Reason{statement.ReasonUnmetered}, reasons("  "))

		closing := o.close(october).Closing
		assert.Equal(t, "controller a test unmetered_hours 2026-11-02T01:00:00Z",
			fmt.Sprint(closing.By, " ", closing.ForceReason, " ", closing.Overridden[0].Reason, " ", closing.At.Format(time.RFC3339)))
	})
}

func TestAClosedMonthExportsTheSameWhateverChanges(t *testing.T) {
	o := newOffice(t, hours(1))
	call := spend("a", 1, firstHour)
	call.Caller.Key = "key"
	o.record(call)
	o.close(october)
	exports := func() (files [][]byte) {
		for _, format := range export.Formats {
			frozen, err := o.books.ClosedFile(t.Context(), october, string(format))
			require.NoError(t, err)
			require.NotEmpty(t, frozen)
			own, err := o.statement(october).ForTeam("a")
			require.NoError(t, err)
			rendered, err := export.Render(own, format)
			require.NoError(t, err)
			files = append(files, frozen, rendered)
		}
		return files
	}
	before := exports()

	moved := spend("b", 1, firstHour.AddDate(0, 1, 0))
	moved.Caller.Key = "key"
	o.record(moved)
	o.configure(strings.ReplaceAll(ledgertest.Pool, "main", "renamed") + "idle: spread\ntimezone: Asia/Tokyo\ncost_centres: {teams: [{team: a, cost_centre: x}]}")
	assert.Equal(t, before, exports())
	november := o.statement(october + 1)
	assert.Zero(t, november.Corrections)
	assert.NotContains(t, strings.Join(brief(november), " "), "2026-10", "editing the configuration makes no correction")
	assert.True(t, november.From.Equal(o.statement(october).To), "no hour is billed twice after a change of zone")
}

func TestLateUsageAndACorrectedInvoiceStandOnceInTheNextOpenMonth(t *testing.T) {
	at(t, "2027-03-01T00:00:00Z", func(t *testing.T) {
		o := newOffice(t, hours(1))
		o.record(spend("a", 1, firstHour))
		o.bill(october, 900)
		assert.Equal(t, []string{"usage a 1.00", "idle  8.00"}, brief(o.close(october)))
		assert.Empty(t, o.statement(october+1).Lines)

		o.configure(strings.Replace(hours(1), "output: 1.00", "output: 7", 1))
		o.record(spend("b", 2, firstHour))
		november := o.close(october + 1)
		assert.Equal(t, []string{"2026-10/usage b 2.00", "2026-10/idle  -2.00"}, brief(november), "at the frozen rate")
		assert.Zero(t, november.Total)
		assert.Empty(t, o.statement(october+2).Lines)

		o.bill(october, 1250)
		december := o.statement(october + 2)
		assert.Equal(t, []string{"2026-10/idle  3.50"}, brief(december))
		assert.Equal(t, "0.00 3.50", fmt.Sprint(december.PoolCost, december.Total))
		assert.Empty(t, o.statement(october+3).Lines)
		assert.Equal(t, "9.00", o.statement(october).Total.String())
	})
}

func TestClosingAtOnceFromSeveralClientsGivesOneStatement(t *testing.T) {
	o := newOffice(t, hours(1))
	checksums := make([]string, 4)
	var closers sync.WaitGroup
	for i := range checksums {
		o.configure(hours(1)) // books of its own, so that only the store keeps them apart
		books := o.books
		closers.Go(func() {
			s, err := books.Close(t.Context(), october, fmt.Sprint("client ", i), "a test")
			if assert.NoError(t, err) {
				checksums[i] = s.Closing.Checksum
			}
		})
	}
	closers.Wait()
	for _, checksum := range checksums {
		assert.Equal(t, o.close(october).Closing.Checksum, checksum)
	}
}

func TestAStatementThatWasTamperedWithIsRefused(t *testing.T) {
	o, copied := newOffice(t, hours(1)), newOffice(t, hours(1))
	o.close(october)
	data, err := o.books.ClosedFile(t.Context(), october, "json")
	require.NoError(t, err)
	require.NoError(t, copied.store.SaveClosed(t.Context(), october, statement.Files{"json": []byte(strings.Replace(string(data), "10.00", "11.00", 1))}))
	_, err = copied.books.Statement(t.Context(), october)
	require.ErrorContains(t, err, "does not match its checksum")
}

func TestPruningKeepsTotalsAndCountsNothingTwice(t *testing.T) {
	o := newOffice(t, hours(1))
	call := spend("a", 1, firstHour)
	o.record(call)
	before := brief(o.statement(october))
	require.NoError(t, o.ledger.Prune(t.Context(), firstHour.AddDate(0, 0, 3)))
	o.record(call)
	assert.Equal(t, before, brief(o.statement(october)))

	found, err := o.ledger.Find(t.Context(), call.ResponseID)
	require.NoError(t, err)
	assert.Empty(t, found)
	_, _, err = o.ledger.List(t.Context(), ledger.Page{Range: october.In(time.UTC)})
	require.ErrorContains(t, err, "before 2026-10-15T00:45:00Z are past request_retention")
}

func TestAmountsWithSeparatorsAreRefused(t *testing.T) {
	for _, text := range []string{"7.450", "7,450.00", "7450,00", "-1", "1e3", "", "€10"} {
		_, err := statement.ParseMoney(text)
		require.Error(t, err, text)
	}
	amount, err := statement.ParseMoney("7450.5")
	require.NoError(t, err)
	assert.EqualValues(t, 745050, amount)
}

func TestAMonthBeforeEveryPoolOrInTheFutureIsNotReadyToClose(t *testing.T) {
	at(t, "2026-11-15T00:00:00Z", func(t *testing.T) {
		o := newOffice(t, hours(2))
		_, err := o.books.Close(t.Context(), october-81, "controller", "")
		require.ErrorContains(t, err, "2020-01 is not ready to close. There is nothing to close")
		_, err = o.books.Close(t.Context(), october+2, "controller", "hurry")
		require.ErrorContains(t, err, "The month has not begun")
	})
}
