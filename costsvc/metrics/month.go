package metrics

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// readStatement replaces the month's gauges. After an error there are none, rather than old ones.
func (e *Exporter) readStatement(ctx context.Context) error {
	now := time.Now().In(e.settings.Tariff.Zone.Location)
	open, err := e.settings.Books.Statement(ctx, statement.MonthOf(now))
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.month = nil; err != nil {
		return err
	}
	e.month = e.teamGauges(teamCostDesc, open.Teams)
	if open.Forecast != nil {
		e.month = append(e.month, e.teamGauges(forecastDesc, open.Forecast.Teams)...)
	}
	for _, pool := range open.Pools {
		e.month = slices.Concat(e.month, costGauges(pool, open.Lines), priceGauges(pool, now))
	}
	for _, pool := range e.settings.Tariff.Pools {
		if period := pool.PeriodAt(now); period != nil && period.GPUs.IsPositive() {
			e.month = append(e.month, gauge(hourlyDesc, period.GPUs.Mul(period.CostPerGPUHour).InexactFloat64(), pool.Name))
		}
	}
	return nil
}

func amount(m statement.Money) float64 { return m.Decimal().InexactFloat64() }

// teamGauges adds up a team's cost centres. The teams that pay most get their labels first.
func (e *Exporter) teamGauges(desc *prometheus.Desc, teams []statement.TeamTotal) (gauges []prometheus.Metric) {
	totals := make(map[string]statement.Money)
	dearest := func(a, b statement.TeamTotal) int { return cmp.Compare(b.Total, a.Total) }
	for _, team := range slices.SortedStableFunc(slices.Values(teams), dearest) {
		totals[e.team(team.Team, team.TeamAlias)] += team.Total
	}
	for team, total := range totals {
		gauges = append(gauges, gauge(desc, amount(total), team))
	}
	return gauges
}

func costGauges(pool statement.Pool, lines []statement.Line) (gauges []prometheus.Metric) {
	totals := make(map[statement.Kind]statement.Money)
	for _, line := range lines {
		if line.Pool == pool.Name {
			totals[line.Kind] += line.Amount
		}
	}
	for kind, total := range totals {
		gauges = append(gauges, gauge(poolCostDesc, amount(total), pool.Name, string(kind)))
	}
	switch metered := pool.Cost - totals[statement.KindUnmetered]; {
	case pool.Recovery == nil:
	// Its lines also have the usage of unmetered hours, or the idle hours of other pools.
	case len(pool.Metering) > 0 && pool.UnmeteredHours.IsPositive(), totals[statement.KindTransfer] != 0:
		gauges = append(gauges, gauge(idleDesc, max(0, 1-pool.Recovery.InexactFloat64()), pool.Name))
	case metered > 0:
		gauges = append(gauges, gauge(idleDesc, float64(totals[statement.KindIdle])/float64(metered), pool.Name))
	}
	if pool.Utilization != nil {
		gauges = append(gauges, gauge(utilizationDesc, pool.Utilization.InexactFloat64(), pool.Name))
	}
	return gauges
}

// priceGauges shows the rates in force. A measured pool has none until it has averages.
func priceGauges(pool statement.Pool, now time.Time) (gauges []prometheus.Metric) {
	add := func(models, basis string, rates *pricing.Rates) {
		gauges = append(gauges,
			gauge(priceDesc, rates.Input.InexactFloat64(), pool.Name, models, kindUncachedInput, basis),
			gauge(priceDesc, rates.CachedInput.InexactFloat64(), pool.Name, models, kindCachedInput, basis))
		if rates.Output != nil {
			gauges = append(gauges, gauge(priceDesc, rates.Output.InexactFloat64(), pool.Name, models, kindOutput, basis))
		}
	}
	for _, rate := range pool.Rates {
		if now.Before(rate.From) || !now.Before(rate.To) || !fitview.Known(rate.Charged) {
			continue
		}
		models := cmp.Or(strings.Join(rate.Models, ","), "*")
		if add(models, "charged", &rate.Charged); rate.Real != nil {
			add(models, "real", rate.Real)
		}
	}
	return gauges
}
