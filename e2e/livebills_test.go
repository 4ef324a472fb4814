//go:build live

package e2e

import (
	"cmp"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
)

// bill is what gputoll says of one team.
type bill struct {
	Requests, CacheHits, Failures int64
	// Timeouts are the failures with that outcome.
	Timeouts int64
	Work     work
	// Pool is where the tokens are booked.
	Pool              string
	Cost, ExternalUSD string
	// Tags has the cost under each tag.
	Tags map[string]string
}

func (b *bill) addTag(tag, cost string) {
	if b.Tags == nil {
		b.Tags = make(map[string]string)
	}
	b.Tags[tag] = cost
}

func readBills(t *testing.T, s *stack) map[string]bill {
	t.Helper()
	bills := make(map[string]bill)
	for _, row := range s.usage(t, "team") {
		bills[*row.Team] = bill{
			Requests: row.Requests, CacheHits: row.CacheHits, Failures: row.FailedAttempts,
			Work: work{row.InputTokens, row.CachedInputTokens, row.OutputTokens},
			Cost: row.Cost.String(), ExternalUSD: row.ExternalCostUSD.String(),
		}
	}
	for _, row := range s.usage(t, "team,pool") {
		if b := bills[*row.Team]; row.InputTokens+row.OutputTokens > 0 {
			b.Pool += *row.Pool
			bills[*row.Team] = b
		}
	}
	for _, row := range s.usage(t, "team,tag") {
		if b := bills[*row.Team]; *row.Tag != "" {
			b.addTag(*row.Tag, row.Cost.String())
			bills[*row.Team] = b
		}
	}
	for _, row := range s.usage(t, "team,outcome") {
		if b := bills[*row.Team]; **row.Label("outcome") == "timeout" {
			b.Timeouts = row.FailedAttempts
			bills[*row.Team] = b
		}
	}
	return bills
}

// price is the cost of the work at prices per token.
func (w work) price(input, cached, output float64) string {
	of := func(tokens int64, price float64) decimal.Decimal {
		return decimal.NewFromInt(tokens).Mul(decimal.NewFromFloat(price))
	}
	return decimal.Sum(of(w.Input-w.Cached, input), of(w.Cached, cached), of(w.Output, output)).String()
}

// rightBill prices the work that the engine and the provider did for a scenario.
func rightBill(s scenario, own, bought work) bill {
	b := bill{
		CacheHits: s.cacheHits, Failures: s.failures, Timeouts: s.timeouts, Work: own.plus(bought),
		Cost:        own.price(0.20e-6, 0.02e-6, 1.00e-6), // as in testPool
		ExternalUSD: bought.price(providerInputPrice, providerInputPrice, providerOutputPrice),
	}
	if b.Work != (work{}) {
		b.Requests = 1 + s.cacheHits
	}
	if own != (work{}) {
		b.Pool = "main"
	}
	for _, tag := range s.tags {
		b.addTag(tag, b.Cost)
	}
	return b
}

func (r *trafficRun) checkBill(t *testing.T, s playedScenario, bills map[string]bill) {
	own, bought := r.engine.workFor(s.team), r.provider.workFor(s.team)
	got := bills[cmp.Or(s.payer, s.team)]
	if s.undecided != nil && s.undecided(r.gateway, s.logging) {
		assertAtMost(t, rightBill(s.scenario, own.plus(s.estimate), bought), got)
		return
	}
	want := rightBill(s.scenario, own, bought)
	if !r.hasOTel() {
		want.ExternalUSD = "0" // langfuse_otel's spans state no cost
	}
	assert.Equal(t, want, got)
	if s.payer != "" {
		assert.Zero(t, bills[s.team], "the caller's bill")
	}
}

func assertAtMost(t *testing.T, limit, got bill) {
	t.Helper()
	amount := func(text string) float64 { return decimal.RequireFromString(cmp.Or(text, "0")).InexactFloat64() }
	assert.LessOrEqual(t, got.Requests, limit.Requests, "requests")
	assert.LessOrEqual(t, got.Work.Input, limit.Work.Input, "input")
	assert.LessOrEqual(t, got.Work.Output, limit.Work.Output, "output")
	assert.LessOrEqual(t, amount(got.Cost), amount(limit.Cost), "cost")
	assert.LessOrEqual(t, amount(got.ExternalUSD), amount(limit.ExternalUSD), "external cost")
}

// checkUnattributed allows only the abandoned streams to have no team.
func (r *trafficRun) checkUnattributed(t *testing.T, bills map[string]bill) {
	var done work
	booked := bills[""].Work
	for _, state := range []logging{messagesLogged, messagesRedacted} {
		team := teamWhen(abandoningTeam, state)
		done, booked = done.plus(r.engine.workFor(team)), booked.plus(bills[team].Work)
	}
	assert.Equal(t, done, booked)
}
