package export_test

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
)

var dec = decimal.RequireFromString

const sampleTotal = "8172.50"

// closedMonth has every kind of line, in a month in which the clocks change.
func closedMonth(t *testing.T) *statement.Statement {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Madrid")
	require.NoError(t, err)
	month, err := statement.ParseMonth("2026-10")
	require.NoError(t, err)
	span, before := month.In(zone), (month - 1).In(zone)
	chat := &pricing.Rates{Input: dec("0.516796"), CachedInput: dec("0.051680"), Output: new(dec("1.481481"))}
	embed := &pricing.Rates{Input: dec("0.020000"), CachedInput: dec("0.002")}
	tokens := func(uncached, cached, output int64) statement.Quantities {
		return statement.Quantities{UncachedInputTokens: uncached, CachedInputTokens: cached, OutputTokens: output}
	}
	const searchID, model = "6f1c2a9e-41d7-4b0a-9c55-0e8d3b7a2f10", "acme/llama-70b"
	lines := []statement.Line{
		{Kind: statement.KindUsage, Pool: "h100", Team: searchID, TeamAlias: "Búsqueda", CostCentre: "007", Model: model, Requests: 1204511, Quantities: tokens(3e9, 1e9, 1e9), Rates: chat, Amount: 308355},
		{Kind: statement.KindUsage, Pool: "h100", Team: "support", CostCentre: "4200", Model: model, Requests: 310220, Quantities: tokens(812345678, 0, 212345678), Rates: chat, Amount: 73440},
		{Kind: statement.KindUsage, Pool: "l4", Team: "support", CostCentre: "4200", Model: "acme/embed", Requests: 9000000, Quantities: tokens(50e9, 0, 0), Rates: embed, Amount: 100000},
		{Kind: statement.KindUnattributed, Pool: "h100", Model: model, Cause: statement.CauseNoTeam, Requests: 100, Rates: chat},
		{Kind: statement.KindUnattributed, Pool: "h100", Cause: statement.CauseShortfall, Estimate: true, Quantities: tokens(1e7, 0, 2e6), Rates: chat, Amount: 813},
		{Kind: statement.KindTrueUp, Pool: "l4", Team: "support", CostCentre: "4200", Amount: -10000},
		{Kind: statement.KindIdle, Pool: "h100", Amount: 329712},
		{Kind: statement.KindUnmetered, Pool: "h100", Amount: 2880},
		{Kind: statement.KindCorrection, CorrectsKind: statement.KindUsage, Pool: "h100", Team: "support", CostCentre: "4200", Model: model, Requests: 12, Quantities: tokens(1e6, 0, 1e6), Rates: chat, Amount: 200},
		{Kind: statement.KindCorrection, CorrectsKind: statement.KindIdle, Pool: "h100", Amount: 11850},
	}
	for i := range lines {
		l := &lines[i]
		l.From, l.To = span.From, span.To
		if l.Kind == statement.KindCorrection {
			l.From, l.To, l.CorrectsMonth = before.From, before.To, month-1
		}
	}
	return &statement.Statement{
		Month: month, Status: statement.Closed, Revision: 1, Currency: "EUR", Timezone: zone.String(), Issuer: "ML Platform",
		From: span.From, To: span.To, Through: span.To,
		PoolCost: 805200, Corrections: 12050, Total: 817250, Lines: lines,
		Teams: []statement.TeamTotal{
			{Team: searchID, TeamAlias: "Búsqueda", CostCentre: "007", Usage: 308355, Total: 308355},
			{Team: "support", CostCentre: "4200", Usage: 173440, TrueUp: -10000, Corrections: 200, Total: 163640},
			{Usage: 813, Idle: 332592, Corrections: 11850, Total: 345255},
		},
		Pools: []statement.Pool{{
			Name: "h100", Cost: 715200, ComputedCost: 715200, GPUHours: dec("2980"), UnmeteredHours: dec("3"),
			Utilization: new(dec("0.3220")), Recovery: new(dec("0.5371")), Coverage: new(dec("0.998")),
			Rates: []statement.PoolRate{{From: span.From, To: span.To, Charged: *chat, Real: &pricing.Rates{Input: dec("0.962144"), CachedInput: dec("0.096215"), Output: new(dec("2.758145"))}}},
		}, {
			Name: "l4", Cost: 90000, ComputedCost: 89400, Invoice: new(statement.Money(90000)), GPUHours: dec("1490"), Recovery: new(dec("1.1111")),
			Rates: []statement.PoolRate{{From: span.From, To: span.To, Models: []string{"acme/embed*"}, Charged: *embed}},
		}},
		Unpriced: []statement.Apart{{Team: "support", Model: "lab/tiny", Engine: "vllm-lab", Requests: 40, Quantities: tokens(40000, 0, 20000)}},
		External: []statement.Apart{{Team: "support", Model: "gpt-4o", Requests: 900, Quantities: tokens(2e6, 0, 5e5), GatewayCostUSD: new(dec("10.0040"))}},
		Method:   []string{"Usage is tokens times rates.", strings.Repeat("What remains of a pool's cost is idle, and stays with the platform. ", 6)},
		Closing: &statement.Closing{
			By: "marta", At: span.To.Add(81*time.Hour + 17*time.Millisecond), ForceReason: "The lab's model is not charged.", Checksum: strings.Repeat("9f3a", 16),
			Overridden: []statement.Blocker{{Reason: statement.ReasonUnpriced, Message: "60,000 tokens have no price."}},
		},
	}
}

// openMonth has the parts that a closed statement for all teams lacks.
func openMonth(t *testing.T) *statement.Statement {
	s := closedMonth(t)
	s.Status, s.Revision, s.Closing, s.Through = statement.Open, 0, nil, s.To.Add(-100*time.Hour)
	s.Blockers = []statement.Blocker{{Reason: statement.ReasonUnfinished, Message: "The month has not ended."}}
	s.Forecast = &statement.Forecast{PoolCost: 900001, Teams: s.Teams}
	s.Team = &statement.Reconciliation{
		Team: "support", Provisional: dec("1734.402687"), Rounding: dec("-0.002687"), TrueUp: -10000, Corrections: 200, Total: 163640,
		Explanation: []string{"Usage exceeded the cost of l4."},
	}
	return s
}

const bookedTotal = "8269.10"

// bookedMonth is a second revision with providers, an adjustment, a price group and exchange rates.
func bookedMonth(t *testing.T) *statement.Statement {
	t.Helper()
	s := closedMonth(t)
	s.Revision, s.ExchangeRates = 2, []statement.ExchangeRate{{Currency: "USD", From: s.From, To: s.To, Rate: dec("1.08")}}
	external := statement.Line{
		Kind: statement.KindExternal, Team: "support", CostCentre: "4200", Provider: "openai", Model: "gpt-4o", Requests: 900,
		Quantities: statement.Quantities{UncachedInputTokens: 2e6}, GatewayCostUSD: new(dec("108")), USDRate: new(dec("1.08")), Amount: 10000,
	}
	refund := external
	refund.Kind, refund.CorrectsKind, refund.CorrectsMonth, refund.Amount = statement.KindCorrection, statement.KindExternal, s.Month-1, -340
	refund.Quantities, refund.Requests, refund.GatewayCostUSD = statement.Quantities{}, -3, new(dec("-3.672"))
	for _, l := range []statement.Line{
		external, refund,
		{Kind: statement.KindTransfer, Pool: "h100", Amount: -5000},
		{Kind: statement.KindTransfer, Pool: "l4", Amount: 5000},
		{Kind: statement.KindAdjustment, Team: "support", CostCentre: "4200", Adjustment: "a1", Reason: "A pilot", Amount: -2500},
		{Kind: statement.KindAdjustment, CostCentre: "9000", Adjustment: "a1", Reason: "A pilot", Amount: 2500},
	} {
		l.From, l.To = s.From, s.To
		s.Lines = append(s.Lines, l)
	}
	for i, l := range s.Lines {
		if l.Team == "support" {
			s.Lines[i].Organization = "acme"
		}
	}
	support := &s.Teams[1]
	support.Organization, support.External, support.Adjustments, support.Corrections, support.Total = "acme", 10000, -2500, -140, 170800
	s.Teams = append(s.Teams, statement.TeamTotal{CostCentre: "9000", Adjustments: 2500, Total: 2500})
	s.ExternalCost, s.Corrections, s.Total, s.Organizations = 10000, 11710, 826910, s.ByOrganization()
	return s
}

var hostileNames = []string{
	"=1+1", "+1", "-1", "@SUM(A1)", "\t=1+1", "\r=1+1", "  =1+1", "\u00a0=1+1", "\n=1+1",
	"a;=1+1;", "a,=1+1,", `a";"=1+1`, "a\n=1+1", "007", "_x0041_", "<b>&", "\x00=1+1", "a;\x1b=1+1",
}

// named puts one text everywhere that users write.
func named(t *testing.T, name string) *statement.Statement {
	s := closedMonth(t)
	l := &s.Lines[0]
	l.Pool, l.Team, l.TeamAlias, l.CostCentre, l.Model = name, name, name, name, name
	s.Teams[0].TeamAlias, s.Issuer, s.Closing.By, s.Closing.ForceReason = name, name, name, name
	return s
}

func render(t *testing.T, s *statement.Statement, format export.Format) []byte {
	t.Helper()
	data, err := export.Render(s, format)
	require.NoError(t, err)
	return data
}

type record map[string]string

func parse(t *testing.T, data []byte, separator rune) (header []string, records []record) {
	t.Helper()
	r := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	r.Comma = separator
	rows, err := r.ReadAll()
	require.NoError(t, err)
	for _, row := range rows[1:] {
		fields := record{}
		for i, name := range rows[0] {
			fields[name] = row[i]
		}
		records = append(records, fields)
	}
	return rows[0], records
}

func sum(records []record, column string) string {
	var total decimal.Decimal
	for _, r := range records {
		total = total.Add(dec(strings.Replace(r[column], ",", ".", 1)))
	}
	return total.StringFixed(2)
}
