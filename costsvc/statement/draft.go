package statement

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// draft is a range of time worked out on one basis, before corrections.
type draft struct {
	usage *usage
	pools []*poolMonth
	// growth leads from the usage so far to that of the whole range.
	growth *big.Rat
}

// draft works out the range as far as it has accrued by now. The invoices are those that stand.
// Closed is the statement of a month that is being worked out again, or nil.
func (b *Books) draft(ctx context.Context, basis *Basis, within ledger.Range, now time.Time, invoices []Invoice, closed *Statement) (*draft, error) {
	within = within.In(basis.Tariff.Zone.Location)
	used, err := readUsage(ctx, b.ledger, basis, within)
	if err != nil {
		return nil, err
	}
	past, ahead := within.Clip(time.Time{}, now), within.Clip(now, time.Time{})
	gaps, err := b.ledger.Unobserved(ctx, past)
	if err != nil {
		return nil, err
	}
	engines, err := b.readEngines(ctx, basis.Tariff, within)
	if err != nil {
		return nil, err
	}
	d := &draft{usage: used, growth: growthOver(past, ahead, gaps)}
	for _, pool := range basis.Tariff.Pools {
		if !existsIn(pool, within) {
			continue
		}
		used.addShortfall(pool, engines.comparisons[pool.Name], closed)
		p := &poolMonth{
			draft: d, pool: pool, within: within, idle: basis.Idle,
			accrued: runtimeOf(pool, past), unmetered: runtimeOf(pool, gaps...), ahead: runtimeOf(pool, ahead),
			usage: used.linesOf(pool.Name), busy: used.busy[pool.Name],
			coverage: engines.comparisons[pool.Name], metering: meter(pool, past, engines.replicas[pool.Name], closed),
		}
		p.addObserved(past, ahead)
		_, seen := used.busy[pool.Name]
		if period := pool.Nearest(within.From); !seen && (period.Throughput.Input != nil || period.Measured != nil) {
			p.busy = new(big.Rat)
		}
		counted := engines.replicas[pool.Name]
		if gpuHours := p.addInvoices(invoices); gpuHours != nil {
			p.setGPUHours(gpuHours, past, gaps)
			counted = []coverage.Interval{{Range: past}}
		}
		p.charged, p.usageHours = sum(p.usage), minus(&p.accrued.hours, &p.unmetered.hours)
		if closed == nil { // only a closed month's lines are worked out again
			if err := b.alignRatios(ctx, p, used, past, gaps, counted); err != nil {
				return nil, err
			}
		}
		d.pools = append(d.pools, p)
	}
	slices.SortFunc(d.pools, func(a, b *poolMonth) int { return strings.Compare(a.pool.Name, b.pool.Name) })
	return d, nil
}

// addInvoices adds up the pool's own, and returns their GPU-hours, or nil where none states any.
func (p *poolMonth) addInvoices(invoices []Invoice) (gpuHours *big.Rat) {
	for _, invoice := range invoices {
		if invoice.Pool != p.pool.Name {
			continue
		}
		p.invoice = new(*cmp.Or(p.invoice, new(Money)) + invoice.Amount)
		if invoice.GPUHours != nil {
			gpuHours = new(big.Rat).Add(cmp.Or(gpuHours, new(big.Rat)), invoice.GPUHours.Rat())
		}
	}
	return gpuHours
}

// setGPUHours puts invoiced hours in place of the configured or counted ones. Only the gaps in usage are then unmetered.
func (p *poolMonth) setGPUHours(gpuHours *big.Rat, past ledger.Range, gaps []ledger.Range) {
	var missed time.Duration
	for _, period := range p.pool.Periods {
		for _, gap := range gaps {
			missed += gap.Intersect(past).Clip(period.From, period.Until).Duration()
		}
	}
	hours := big.NewRat(int64(missed), int64(time.Hour))
	p.accrued.gpuHours.Set(gpuHours)
	p.unmetered.hours.Set(hours)
	p.unmetered.gpuHours.Set(portion(gpuHours, hours, &p.accrued.hours))
	p.unmetered.cost.Set(portion(&p.accrued.cost, hours, &p.accrued.hours))
}
