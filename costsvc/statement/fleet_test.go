package statement_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/showback"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

func octoberDay(day int) time.Time { return time.Date(2026, time.October, day, 12, 0, 0, 0, time.UTC) }

func atProvider(team string, dollars float64, end time.Time) *sighting.Sighting {
	call := ledgertest.Call(team, end)
	call.Model, call.Provider, call.GatewayCost = "gpt", "openai", sighting.NanoUSDOf(dollars)
	return call
}

func servedBy(engine string, call *sighting.Sighting) []*sighting.Sighting {
	span := ledgertest.Engine(call)
	span.Service = engine
	return []*sighting.Sighting{call, span}
}

func TestAPoolIsConvertedAtDatedRatesThatTheStatementKeeps(t *testing.T) {
	const config = `
exchange_rates: {GBP: [{from: 2026-01-01, rate: 0.8}, {from: 2026-10-11, rate: 0.5}], CHF: 0.9}
pools: [{name: main, from: 2026-10-01, until: 2026-10-21, gpus: 1, cost_per_gpu_hour: 1, currency: GBP, price_per_million: {input: 1, output: 1}}]`
	o := newOffice(t, config).watch(october)
	s := o.close(october)
	assert.Equal(t, "780.00", s.Total.String(), "240 hours at 1.25 and 240 at 2")
	var rates []string
	for _, rate := range s.ExchangeRates {
		rates = append(rates, fmt.Sprint(rate.Currency, " ", rate.From.Day(), rate.Rate))
	}
	assert.Equal(t, []string{"GBP 1 0.8", "GBP 11 0.5"}, rates)

	o.configure(strings.Replace(config, "0.8", "0.7", 1))
	assert.Empty(t, o.statement(october+1).Lines, "a closed month keeps its rates")
}

func TestACommitmentCostsTheSameInEveryWholeMonth(t *testing.T) {
	o := newOffice(t, `
timezone: Europe/Madrid
usd_rate: 1.25
pools:
- {name: main, from: 2026-02-15, gpus: 8, monthly_commitment: 10000, currency: USD, changes: [{from: 2026-10-07, gpus: 7}, {from: 2026-11-01, cost_per_gpu_hour: 1.25}]}`)
	for month, want := range map[statement.Month]string{october - 8: "4000.00", october - 7: "8000.00", october - 1: "8000.00", october: "8000.00", october + 1: "5040.00"} {
		assert.Equal(t, want, o.statement(month).PoolCost.String(), month)
	}
}

func TestAPriceGroupSharesIdleTimeAndStillSumsToEachBill(t *testing.T) {
	o := newOffice(t, `
idle: spread
pools:
- {name: main, price_group: g, from: 2026-10-15, until: 2026-10-16, gpus: 1, cost_per_gpu_hour: 1, services: [a], price_per_million: {input: 0, output: 1}}
- {name: spot, price_group: g, from: 2026-10-15, until: 2026-10-16, gpus: 1, cost_per_gpu_hour: 3, services: [b], price_per_million: {input: 0, output: 3}}`).watch(october)
	o.record(append(servedBy("a", spend("x", 5, firstHour)), servedBy("b", spend("y", 5, firstHour))...)...)
	assert.Equal(t, []string{"usage x 10.00", "idle x 38.00", "transfer  -24.00", "usage y 10.00", "idle y 38.00", "transfer  24.00"}, brief(o.close(october)))

	o.bill(october, 4400)
	next := o.statement(october + 1)
	assert.Equal(t, "10.00 10.00 20.00", fmt.Sprint(next.Teams[0].Total, next.Teams[1].Total, next.Total), "one pool's invoice corrects both teams alike")
}

func TestAPoolThatIsStillMeasuringChargesItsGroupsPrice(t *testing.T) {
	o := newOffice(t, `
pools:
- {name: main, price_group: g, from: 2026-10-15, until: 2026-10-16, gpus: 1, cost_per_gpu_hour: 1, services: [a]}
- {name: spot, price_group: g, from: 2026-10-15, until: 2026-10-16, gpus: 1, cost_per_gpu_hour: 3, services: [b]}`).watch(october)
	settings := statement.Settings{Basis: *o.books.Basis()}
	settings.Tariff = settings.Tariff.WithFits(func(pool *pricing.Pool) []*gputime.Fit {
		return map[string][]*gputime.Fit{"main": {fitAt(firstHour, 1)}}[pool.Name]
	})
	o.books = o.books.With(settings)
	o.record(append(servedBy("a", spend("x", 5, firstHour)), servedBy("b", spend("y", 5, firstHour))...)...)
	rows, err := o.ledger.Usage(t.Context(), settings.Tariff, ledgertest.AllTime, []ledger.Group{ledger.GroupPool})
	require.NoError(t, err)
	assert.Equal(t, "5 5", fmt.Sprint(rows[0].Cost, rows[1].Cost))
	s := o.close(october)
	assert.Equal(t, []string{"usage x 5.00", "idle  21.50", "transfer  -2.50", "usage y 5.00", "idle  64.50", "transfer  2.50"}, brief(s))
	assert.Empty(t, s.Closing.Overridden)
	o.configure("{}")
	assert.Empty(t, o.statement(october+1).Lines, "the stored tariff gives the same lines")
}

func TestProvidersAreChargedAtTheRateOfTheirDay(t *testing.T) {
	const rates = "usd_rate: [{from: 2026-10-05, rate: 1.25}, {from: 2026-10-20, rate: 2}]\n"
	o := newOffice(t, rates).watch(october)
	o.record(atProvider("a", 10, octoberDay(6)), atProvider("a", 10, octoberDay(21)))
	listed := o.statement(october)
	assert.Empty(t, listed.Lines, "without the key nothing is charged")
	assert.Len(t, listed.External, 1)

	o.configure(rates + "external: charge")
	s := o.statement(october)
	assert.Equal(t, []string{"external a 8.00", "external a 5.00"}, brief(s))
	assert.Equal(t, "0.00 13.00 13.00 13.00", fmt.Sprint(s.PoolCost, s.ExternalCost, s.Teams[0].External, s.Total))
	assert.Empty(t, s.External)
	assert.Empty(t, s.Blockers)

	o.record(atProvider("a", 10, octoberDay(2)), atProvider("a", 0, octoberDay(6)))
	s = o.statement(october)
	assert.Equal(t, "13.00", s.Total.String())
	require.Len(t, s.Blockers, 2)
	assert.Contains(t, s.Blockers[0].Message, "no cost for 1 provider calls to gpt")
	assert.Contains(t, s.Blockers[1].Message, "set usd_rate")

	o.close(october)
	o.configure("usd_rate: 4")
	o.record(atProvider("a", 10, octoberDay(22)))
	assert.Equal(t, []string{"2026-10/external a 5.00"}, brief(o.statement(october+1)), "late spend has the closed month's policy and rate")
}

func (o *office) showback(s *statement.Statement, by showback.Grouping) *showback.Showback {
	log, err := o.ledger.Log(o.t.Context())
	require.NoError(o.t, err)
	result, err := showback.Of(o.t.Context(), showback.Source{Books: o.books, Log: log}, s, s, by)
	require.NoError(o.t, err)
	return result
}

func labelled(call *sighting.Sighting, endUser string, tags ...string) *sighting.Sighting {
	call.Caller.EndUser, call.Caller.Tags = endUser, tags
	return call
}

func shares(s *showback.Showback) (all []string) {
	for _, row := range s.Labels {
		all = append(all, row.Label+" "+row.Total.String())
	}
	return all
}

func TestAShowbackIsAtFullCost(t *testing.T) {
	o := newOffice(t, hours(2)+"idle: spread\nexternal: charge\nusd_rate: 2").watch(october)
	o.record(labelled(spend("a", 4, firstHour), "ann", "c:1", "prod"), labelled(spend("b", 2, firstHour), "ann", "c:1", "c:2"),
		spend("a", 4, firstHour), labelled(atProvider("a", 6, firstHour), "bob", "prod"))
	s, byUser := o.close(october), showback.Grouping{Name: showback.ByEndUser}
	assert.Equal(t, []string{"ann 12.00", "bob 3.00", " 8.00"}, shares(o.showback(s, byUser)))
	assert.Equal(t, []string{"c:1 6.00", "c:2 2.00", "prod 7.00", " 8.00"}, shares(o.showback(s, showback.Grouping{Name: showback.ByTag})))
	assert.Equal(t, []string{"c:1 10.00", "c:2 2.00", " 11.00"}, shares(o.showback(s, showback.Grouping{Name: showback.ByTag, TagPrefix: "c:"})))

	o.bill(october, 3000)
	assert.Equal(t, []string{"ann 6.00", " 4.00"}, shares(o.showback(o.statement(october+1), byUser)), "a correction follows the requests of its own month")

	require.NoError(t, o.store.Prune(t.Context(), octoberDay(20)))
	after := o.showback(o.statement(october+1), byUser)
	assert.Equal(t, []string{" 10.00"}, shares(after))
	assert.Len(t, after.Notes, 1)
	log, err := o.ledger.Log(t.Context())
	require.NoError(t, err)
	_, err = showback.Of(t.Context(), showback.Source{Books: o.books, Log: log}, s, s, byUser)
	assert.ErrorContains(t, err, "request_retention")
}

func TestAScopesShowbackHasOnlyItsOwnLabels(t *testing.T) {
	o := newOffice(t, hours(2))
	in := func(organization string, call *sighting.Sighting) *sighting.Sighting {
		call.Caller.Organization = organization
		return call
	}
	o.record(in("acme", labelled(spend("a", 1, firstHour), "ann")), labelled(spend("a", 2, firstHour), "al"), labelled(spend("", 1, firstHour), "nobody's"),
		in("acme", labelled(spend("moved", 3, firstHour), "max")), in("other", labelled(spend("moved", 4, firstHour), "mia")))
	whole := o.statement(october)
	log, err := o.ledger.Log(t.Context())
	require.NoError(t, err)
	for want, scope := range map[string]auth.Scope{
		"al 2.00, ann 1.00, max 3.00": {Organizations: []string{"acme"}}, "max 3.00, mia 4.00": {Teams: []string{"moved"}}, "": {Teams: []string{"absent"}},
	} {
		own, err := showback.Of(t.Context(), showback.Source{Books: o.books, Log: log}, whole, whole.Within(scope), showback.Grouping{Name: showback.ByEndUser})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(shares(own), ", "))
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomFleet(random *rand.Rand) string {
	config := "external: charge\nusd_rate: [{from: 2026-01-01, rate: 1.0837}, {from: 2026-10-13, rate: 1.1719}]\nidle: " + oneOf(random, "spread", "platform") + "\npools:\n"
	for _, name := range []string{"main", "b", "c"} {
		config += fmt.Sprintf("- {name: %s, services: [%[1]s], from: 2026-10-0%d, until: 2026-10-2%d, gpus: %d, currency: %s, price_group: %q, %s, %s}\n",
			name, 1+random.IntN(5), 5+random.IntN(5), 1+random.IntN(7), oneOf(random, "EUR", "USD"), oneOf(random, "g", "g", ""),
			oneOf(random, "cost_per_gpu_hour: 0.0137", "cost_per_gpu_hour: 2.31", "monthly_commitment: 997.13"),
			oneOf(random, "price_per_million: {input: 0.31, output: 1.77}", "input_tokens_per_second: 7001, output_tokens_per_second: 313"))
	}
	return config
}

func randomTraffic(random *rand.Rand, calls int) (all []*sighting.Sighting) {
	for range calls {
		team, at := oneOf(random, "a", "b", "c", ""), octoberDay(6+random.IntN(18))
		some := []*sighting.Sighting{atProvider(team, 0.01+random.Float64(), at)}
		if random.IntN(4) > 0 {
			some = servedBy(oneOf(random, "main", "b", "c"), spend(team, 1+random.Int64N(30), at))
		}
		labelled(some[0], oneOf(random, "ann", "bob", "cy", ""), []string{"x", "y", "z"}[random.IntN(2):1+random.IntN(3)]...)
		some[0].Caller.Organization = oneOf(random, "", "org-"+team, map[string]string{"a": "other"}[team])
		all = append(all, some...)
	}
	return all
}

func (o *office) requireAddsUp(s *statement.Statement) {
	byPool, byTeam := map[string]statement.Money{}, map[string]showback.Row{}
	for _, line := range s.Lines {
		if line.Kind != statement.KindCorrection {
			byPool[line.Pool] += line.Amount
		}
	}
	for _, pool := range s.Pools {
		require.Equal(o.t, pool.Cost, byPool[pool.Name], pool.Name)
	}
	require.Equal(o.t, s.ExternalCost, byPool[""])
	var byOrganization statement.Money
	for _, subtotal := range s.Organizations {
		byOrganization += subtotal.Total
	}
	require.Equal(o.t, s.Total, byOrganization)

	add := func(sums map[string]showback.Row, row showback.Row) {
		sum := sums[row.Team]
		for i, amount := range row.Amounts() {
			*sum.Amounts()[i] += *amount
		}
		if sums[row.Team] = sum; sum == (showback.Row{}) {
			delete(sums, row.Team)
		}
	}
	for _, t := range s.Teams {
		add(byTeam, showback.Row{Team: t.Team, Usage: t.Usage, Idle: t.Idle, TrueUp: t.TrueUp, External: t.External, Corrections: t.Corrections, Total: t.Total})
	}
	for _, by := range []string{showback.ByEndUser, showback.ByTag} {
		shown := map[string]showback.Row{}
		for _, row := range o.showback(s, showback.Grouping{Name: by}).Rows {
			add(shown, row)
		}
		require.Equal(o.t, byTeam, shown, by)
	}
}

func TestLinesSumToTheBillsAndShowbacksToTheTeams(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 13))
			o := newOffice(t, randomFleet(random))
			require.NoError(t, o.ledger.MarkObserved(t.Context(), ledger.Range{From: octoberDay(random.IntN(9)), To: octoberDay(31)}))
			o.record(randomTraffic(random, 40)...)
			closed := o.close(october)
			o.requireAddsUp(closed)

			o.record(randomTraffic(random, 5)...)
			o.bill(october, statement.Money(random.Int64N(500_000)))
			o.requireAddsUp(closed)
			o.requireAddsUp(o.statement(october + 1))
		})
	}
}
