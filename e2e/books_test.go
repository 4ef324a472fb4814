package e2e

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/issuertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// The owned pool costs 16 an hour: 10 to write off, 3 of power and 3 of overheads.
// The group's price is the mean of the three: 0.30 per million tokens in, and 1.20 out.
const booksConfig = `
request_retention: 0s
external: charge
idle: spread
exchange_rates:
  USD: [{from: 2026-10-01, rate: 1.08}, {from: 2026-10-16, rate: 1.10}, {from: 2026-11-01, rate: 1.13}]
pools:
  - name: owned
    price_group: chat
    from: 2026-10-01
    gpus: 8
    ownership: {purchase_price: 262800, amortisation_months: 36, power_kw: 8, pue: 1.5, electricity_per_kwh: 0.25, monthly_overheads: 2190}
    services: [vllm-owned]
    price_per_million: {input: 0.20, output: 0.80}
  - {name: reserved, price_group: chat, from: 2026-10-01, gpus: 8, currency: USD, monthly_commitment: 14000,
     services: [vllm-reserved], price_per_million: {input: 0.30, output: 1.60}}
  - {name: spot, price_group: chat, from: 2026-10-01, gpus: 8, cost_per_gpu_hour: 1,
     services: [vllm-spot], price_per_million: {input: 0.40, output: 1.20}}
bills:
  gpus: [{sku: "*p5.48xlarge*", gpus: 8}]
statements:
  settling: 0s
  journal: {usage: "6100", external: "6110", platform: "6190", pool_clearing: "2100", provider_clearing: "2110", pools: {spot: "2101"}}
cost_centres: {file: %q}
auth:
  close: finance-token
  teams: [{token: team-token, teams: [team-07]}]
  organizations: [{token: org-token, organizations: [org-2]}]
  oidc: {issuer: %q, audience: gputoll, groups: {finance: {role: close}}}
`

const (
	octoberExport = `BillingPeriodStart,BillingCurrency,ChargeCategory,BilledCost,ConsumedQuantity,ConsumedUnit,ChargeDescription,ServiceName,ResourceId,Tags
2026-10-01T00:00:00Z,USD,Usage,2210.4371,210,Hours,p5.48xlarge spot,EC2,i-1,"{""pool"": ""spot""}"
2026-10-01T00:00:00Z,USD,Usage,1893.1184,180.5,Hours,p5.48xlarge spot,EC2,i-2,"{""pool"": ""spot""}"
2026-10-01T00:00:00Z,USD,Tax,779.68,,,VAT,EC2,,"{""pool"": ""spot""}"
2026-10-01T00:00:00Z,USD,Usage,41.50,9,GB,Storage,S3,bucket,
`
	// The next export has a credit for October too.
	novemberExport = octoberExport + `2026-10-01T00:00:00Z,USD,Credit,-120.25,,,Refund,EC2,i-1,"{""pool"": ""spot""}"
2026-11-01T00:00:00Z,USD,Usage,5120.77,470,Hours,p5.48xlarge spot,EC2,i-3,"{""pool"": ""spot""}"
`
)

const (
	booksTeams = 30
	// movingTeam changes its cost centre on 20 October.
	movingTeam = 4
)

var booksPools = []string{"owned", "reserved", "spot"}

func dayOf2026(month time.Month, day int) time.Time {
	return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC)
}

func payerAt(team int, at time.Time) payer {
	p := payer{fmt.Sprintf("team-%02d", team), fmt.Sprintf("0%d00", 1+team%6), fmt.Sprint("org-", team%3)}
	if team == movingTeam && !at.Before(dayOf2026(time.October, 20)) {
		p.costCentre = "0900"
	}
	return p
}

func booksCostCentres() string {
	rows := []string{"Team,Cost centre,Valid from", fmt.Sprintf("team-%02d,0900,2026-10-20", movingTeam)}
	for team := range booksTeams {
		p := payerAt(team, time.Time{})
		rows = append(rows, p.team+","+p.costCentre+",2026-01-01")
	}
	return strings.Join(rows, "\n")
}

func euros(dollars, rate string) *big.Rat {
	return new(big.Rat).Quo(decimal.RequireFromString(dollars).Rat(), decimal.RequireFromString(rate).Rat())
}

func toCents(amount *big.Rat) statement.Money {
	return statement.Money(decimal.NewFromBigRat(amount, 2).Shift(2).IntPart())
}

// billedCall is a call to a pool or to a provider.
type billedCall struct {
	payer
	id             uint64
	at             time.Time
	customer       string
	pool, provider string
	// size is in 100,000 tokens in and 50,000 out, which cost 9 cents in a pool.
	size    int
	dollars decimal.Decimal
}

func (c billedCall) usage() statement.Money { return statement.Money(9 * c.size) }

func (c billedCall) providerCost() *big.Rat {
	rate := "1.13"
	if c.at.Before(dayOf2026(time.October, 16)) {
		rate = "1.08"
	} else if c.at.Month() == time.October {
		rate = "1.10"
	}
	return euros(c.dollars.String(), rate)
}

func (c billedCall) spans() []spantest.Span {
	r := newRequest(c.id, c.team, time.Second)
	shift, in, out := c.at.Sub(spantest.Epoch)-r.call.End, c.size*100_000, c.size*50_000
	call := r.call.Later(shift).Tokens(in, out).With(spantest.Attrs{
		"metadata.user_api_key_org_id": c.organization, "metadata.user_api_key_end_user_id": c.customer, attr.Tags: []any{"prod", c.customer},
	})
	if c.provider != "" {
		return []spantest.Span{call.With(spantest.Attrs{
			"gen_ai.system": c.provider, "gen_ai.request.model": c.provider + "-large", "gen_ai.cost.total_cost": c.dollars.InexactFloat64(),
		})}
	}
	engine := r.engine.Later(shift).With(spantest.Attrs{"gen_ai.usage.prompt_tokens": in, "gen_ai.usage.completion_tokens": out})
	engine.Resource = spantest.Attrs{attr.ServiceName: "vllm-" + c.pool}
	return []spantest.Span{call, engine}
}

// fleetCalls has each team call each pool and each provider, in each of the rounds, at any time in the month's first 30 days.
func fleetCalls(firstID uint64, month time.Month, teams, rounds int) (calls []billedCall) {
	random := rand.New(rand.NewPCG(firstID, 0))
	add := func(team int, c billedCall) {
		c.id, c.at = firstID+uint64(len(calls)), dayOf2026(month, 1).Add(time.Duration(1+random.IntN(30*24*60-1))*time.Minute+time.Second)
		c.payer, c.customer, c.size = payerAt(team, c.at), fmt.Sprint("customer-", random.IntN(4)), 1+random.IntN(40)
		calls = append(calls, c)
	}
	for n := range teams * rounds {
		for _, pool := range booksPools {
			add(n%teams, billedCall{pool: pool})
		}
		for _, provider := range []string{"openai", "anthropic"} {
			add(n%teams, billedCall{provider: provider, dollars: decimal.New(1+random.Int64N(40_000_000), -6)})
		}
	}
	return calls
}

// billedMonth is all that the test has told gputoll of a month.
type billedMonth struct {
	name        string
	calls       []billedCall
	pools       sums
	adjustments sums
}

// due is what the month has cost, by pool and under the name providers.
func (m *billedMonth) due() sums {
	spend := new(big.Rat)
	for _, call := range m.calls {
		spend.Add(spend, call.providerCost())
	}
	return m.pools.plus(1, sums{providers: toCents(spend)})
}

func (m *billedMonth) send(t *testing.T, s *stack, calls []billedCall) {
	t.Helper()
	var spans []spantest.Span
	for _, call := range calls {
		spans = append(spans, call.spans()...)
	}
	s.send(t, spantest.Traces(spans...))
	m.calls = append(m.calls, calls...)
}

func TestTwoMonthsOfAFleetAgreeWithTheInvoices(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	s := newStack(t, setup{
		baseline: "0", token: "finance-token", patience: "4s",
		extra: fmt.Sprintf(booksConfig, writeFile(t, "centres.csv", booksCostCentres()), issuer.URL),
	})
	run := func(command string, more ...string) string {
		return s.cli(t, append(strings.Fields(command), more...)...)
	}
	october, november := &billedMonth{name: "2026-10"}, &billedMonth{name: "2026-11"}
	october.send(t, s, fleetCalls(1000, time.October, booksTeams, 2))
	november.send(t, s, fleetCalls(2000, time.November, booksTeams, 2))
	s.drain(t)

	// October: only spot keeps an invoice. The commitment is converted by the hour, 360 at one rate and 384 at the next.
	run("bill 2026-10 reserved 99000 --currency USD --id WRONG")
	run("bill withdraw 2026-10 --id WRONG --reason", "another customer's")
	file := writeFile(t, "october.csv", octoberExport)
	assert.Contains(t, run("bill import", file), "Recorded.")
	assert.Contains(t, run("bill import", file), "nothing changed")
	commitment := new(big.Rat).Mul(euros("14000", "1.08"), big.NewRat(360, 744))
	commitment.Add(commitment, new(big.Rat).Mul(euros("14000", "1.10"), big.NewRat(384, 744)))
	october.pools = sums{"owned": 744 * 16_00, "reserved": toCents(commitment), "spot": toCents(euros("4103.5555", "1.10"))}
	run("adjust 2026-10 12.34 --from-team team-07 --to-cost-centre 0800 --reason pilot")
	october.adjustments = sums{"team-07/0200/org-1": -12_34, "team-07/0800/org-1": 12_34}
	run("close 2026-10 --by ann --force", "installed later")
	firstBooked := october.due()
	first := s.checkClosed(t, october, firstBooked)
	assert.Equal(t, 1, first.Revision)
	assert.Equal(t, "3124", first.Pools[2].GPUHours.String(), "the export's 390.5 hours of 8 GPUs")
	var rates []string
	for _, rate := range first.ExchangeRates {
		rates = append(rates, fmt.Sprint(rate.From.Format(time.DateOnly), " ", rate.Currency, " ", rate.Rate))
	}
	assert.Equal(t, []string{"2026-10-01 USD 1.08", "2026-10-16 USD 1.1"}, rates)
	firstFiles := s.download(t, "finance-token", "2026-10")

	// November: every pool has an invoice, so nothing is forced. October's late usage and its credit are corrections.
	october.send(t, s, fleetCalls(3000, time.October, 8, 1))
	run("bill import", writeFile(t, "november.csv", novemberExport))
	october.pools["spot"] = toCents(euros("3983.3055", "1.10"))
	run("bill 2026-11 owned=45,reserved=55 27000.01 --split weights --currency USD --rate 1.125 --id HOST-11")
	november.pools = sums{"owned": 10_800_00, "reserved": 13_200_01, "spot": toCents(euros("5120.77", "1.13"))} // 24,000.0089 in all
	s.drain(t)
	run("close 2026-11 --by ann")
	novemberBooked := november.due().plus(1, october.due()).plus(-1, firstBooked)
	second := s.checkClosed(t, november, novemberBooked)
	assert.Equal(t, october.due().total()-firstBooked.total(), second.Corrections)
	novemberFiles := s.download(t, "finance-token", "2026-11")

	// October again, with the reservation's real invoice. What November has booked for it is not booked twice.
	bob := issuer.Token(t, issuertest.Claims{"email": "bob@example.com", "groups": []string{"finance"}})
	s.cliAs(t, bob, "reopen", "2026-10", "--reason", "the invoice came", "--by", "ann")
	run("bill 2026-10 reserved 14210.55 --currency USD --id RES-10")
	october.pools["reserved"] = toCents(euros("14210.55", "1.10"))
	run("adjust 2026-10 5 --from-team team-01 --to-team team-02 --reason", "a shared key")
	maps.Copy(october.adjustments, sums{"team-01/0200/org-1": -5_00, "team-02/0300/org-2": 5_00})
	run("close 2026-10 --by ann --force", "installed later")
	revised := s.checkClosed(t, october, october.due().plus(1, november.due()).plus(-1, novemberBooked))
	assert.Equal(t, 2, revised.Revision)
	assert.Equal(t, october.due().total()+november.due().total(), revised.Total+second.Total, "all that was billed is booked")
	assert.Zero(t, decodeStatement(t, run("statement 2026-12 --json")).Corrections)
	assert.Equal(t, firstFiles, s.download(t, "finance-token", "2026-10", "--revision", "1"))
	assert.Equal(t, novemberFiles, s.download(t, "finance-token", "2026-11"))

	s.checkScope(t, "team-token", revised, func(p payer) bool { return p.team == "team-07" })
	s.checkScope(t, "org-token", revised, func(p payer) bool { return p.organization == "org-2" })

	audit, err := s.client.Audit(t.Context(), "")
	require.NoError(t, err)
	trail := make(map[string][]statement.Action)
	for _, event := range audit.Events {
		trail[event.Month.String()] = append(trail[event.Month.String()], event.Action)
		assert.Equal(t, event.Action == statement.ActionReopen, event.Verified)
	}
	assert.Equal(t, map[string][]statement.Action{
		"2026-10": {"invoice", "withdrawal", "invoice", "adjustment", "close", "invoice", "reopen", "invoice", "adjustment", "close"},
		"2026-11": {"invoice", "invoice", "close"},
	}, trail)
	assert.Regexp(t, fmt.Sprintf(`(?s)close +EUR %s .*reopen .*bob@example.com.*the invoice came.*close +EUR %s `, first.Total, revised.Total), run("audit 2026-10"))
}
