package statement_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	ct "github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// twoDays is a measured pool that costs 48 and charges 2 for a GPU-hour.
const twoDays = `pools: [{name: main, from: 2026-10-15, until: 2026-10-17, gpus: 1, cost_per_gpu_hour: 1, utilization: 0.5}]`

// fitAt takes some hours for a million output tokens of the model "m", from the day of a time.
func fitAt(at time.Time, hours int64) *gputime.Fit {
	perToken := gputime.Vector{Output: hours * 3600e6}
	return &gputime.Fit{From: at.Truncate(24 * time.Hour), Models: []string{"m"}, Method: gputime.StepTime, Picoseconds: perToken, Averages: perToken, Final: true}
}

func fitted(books *statement.Books, settings statement.Settings, fits ...*gputime.Fit) *statement.Books {
	settings.Tariff = settings.Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit { return fits })
	return books.With(settings)
}

func (o *office) fit(fits ...*gputime.Fit) *office {
	o.books = fitted(o.books, statement.Settings{Basis: *o.books.Basis()}, fits...)
	return o
}

func TestAMeasuredLineAddsUpDaysAndIsCorrectedWithTheFrozenFits(t *testing.T) {
	nextDay := firstHour.AddDate(0, 0, 1)
	o := newOffice(t, twoDays).watch(october).fit(fitAt(firstHour, 1), fitAt(nextDay, 3))
	o.record(spend("a", 3, firstHour), spend("a", 3, nextDay))
	s := o.close(october)
	require.Equal(t, []string{"usage a 24.00", "idle  24.00"}, brief(s))
	line := s.Lines[0]
	assert.Equal(t, "12 2 6000000 2", fmt.Sprint(line.GPUHours, line.PerGPUHour, line.OutputTokens, line.Requests))
	assert.Nil(t, line.Rates)
	assert.Equal(t, "0.25 6 12", fmt.Sprint(s.Pools[0].Utilization, s.Pools[0].Rates[0].Charged.Output, s.Pools[0].Rates[0].Real.Output))
	assert.Contains(t, s.Method, "Pool main, m: GPU time is fitted to the engines' prefill and decode times. Daily fits used: 2.")

	o.fit(fitAt(firstHour, 7)).record(spend("a", 1, nextDay))
	next := o.statement(october + 1)
	require.Equal(t, []string{"2026-10/usage a 6.00", "2026-10/idle  -6.00"}, brief(next))
	assert.Equal(t, "3 2", fmt.Sprint(next.Lines[0].GPUHours, next.Lines[0].PerGPUHour))
	o.close(october + 1)
	assert.Empty(t, o.statement(october+2).Lines, "a correction is made once")
}

func TestAMeasuredTeamsProvisionalAmountIsThatOfItsUsage(t *testing.T) {
	fit := fitAt(firstHour, 1)
	fit.Picoseconds.Input = 123_457
	o := newOffice(t, strings.Replace(twoDays, "0.5", "0.7", 1)).fit(fit)
	o.record(ledgertest.Call("a", firstHour))
	rows, err := o.ledger.Usage(t.Context(), o.books.Basis().Tariff, ledgertest.AllTime, nil)
	require.NoError(t, err)
	own, err := o.close(october).ForTeam("a")
	require.NoError(t, err)
	assert.True(t, own.Team.Provisional.IsPositive())
	assert.Equal(t, rows[0].Cost.String(), own.Team.Provisional.String())
}

func TestCallsWithoutTokensWaitForAFitAndAreThenBilled(t *testing.T) {
	o := newOffice(t, twoDays).watch(october)
	call := ledgertest.Call("a", firstHour)
	call.Tokens = sighting.Tokens{}
	o.record(call)
	s := o.statement(october)
	assert.Equal(t, []statement.Apart{{Team: "a", Model: "m", Requests: 1, Cause: "still measuring", Pool: "main"}}, s.Unpriced)
	require.Len(t, s.Blockers, 1)
	assert.Contains(t, s.Blockers[0].Message, "Pool main is still measuring, so m has no price yet")
	assert.Nil(t, s.Pools[0].Utilization)
	data, err := export.Render(s, export.JSON)
	require.NoError(t, err)
	assert.NotContains(t, string(data), "charged_per_million")

	s = o.fit(&gputime.Fit{From: firstHour, Models: []string{"m"}, Method: gputime.ByCallSeconds, Picoseconds: gputime.Vector{Call: 3600e6}}).statement(october)
	assert.Equal(t, []string{"usage a 2.00", "idle  46.00"}, brief(s))
	assert.Empty(t, s.Blockers)
	assert.Nil(t, s.Pools[0].Utilization, "a fallback measures nothing")
	assert.NotContains(t, strings.Join(s.Method, " "), "are in no line")
	_, err = api.Exports(s)
	require.NoError(t, err)
}

func TestAMeasuredShortfallIsPricedAtItsOwnMonthsAverages(t *testing.T) {
	config := strings.Replace(scrapedPool, "price_per_million:", "# ", 1)
	withScrapedPool(t, config, func(t *testing.T, r *ct.Rig) {
		end := serveNineBookEight(r)
		s := scrapedStatement(t, r, scrapedMonth)
		assert.Empty(t, scrapedLines(s, statement.KindUnattributed))
		require.Len(t, s.Unpriced, 2)
		assert.Equal(t, "1500 still measuring", fmt.Sprint(s.Unpriced[1].Total(), " ", s.Unpriced[1].Cause))

		books := fitted(scrapedBooks(r), r.Config.StatementSettings(), fitAt(end, 100), fitAt(time.Now(), 900))
		s, err := books.Close(t.Context(), scrapedMonth, "controller", "a test")
		require.NoError(t, err)
		assert.Equal(t, []string{"coverage_shortfall 1500 0.50 estimate=true"}, scrapedLines(s, statement.KindUnattributed))
		s, err = books.Statement(t.Context(), scrapedMonth+1)
		require.NoError(t, err)
		assert.Empty(t, scrapedLines(s, statement.KindCorrection))
	})
}

func TestAMeasuredPoolsUtilizationIsSuggested(t *testing.T) {
	at(t, "2026-10-15T10:00:00Z", func(t *testing.T) {
		o := newOffice(t, twoDays).watch(october).fit(fitAt(firstHour, 1))
		o.record(spend("a", 2, firstHour))
		suggestions, err := o.books.Suggest(t.Context(), 24*time.Hour)
		require.NoError(t, err)
		assert.Equal(t, "0.2 5", fmt.Sprint(suggestions[0].Utilization, suggestions[0].Rates[0].Real.Output))
	})
}
