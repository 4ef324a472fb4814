package statement

import (
	"math/big"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Metering is what the scrapes found in one period of a pool with `gpus: observed`.
type Metering struct {
	From time.Time `json:"from"`
	// Milliseconds is the time in which the replicas were counted, and ReplicaMilliseconds that time for each of them.
	Milliseconds        int64 `json:"milliseconds"`
	ReplicaMilliseconds int64 `json:"replica_milliseconds"`
}

// meter adds up the replica counts for each observed period. A closed month keeps those that it was closed with.
func meter(pool *pricing.Pool, past ledger.Range, counts []coverage.Interval, closed *Statement) (metered []Metering) {
	if closed != nil {
		for _, frozen := range closed.Pools {
			if frozen.Name == pool.Name {
				return frozen.Metering
			}
		}
	}
	for _, period := range pool.Periods {
		held := past.Clip(period.From, period.Until).In(past.From.Location())
		if !period.Observed || held.IsEmpty() {
			continue
		}
		m := Metering{From: held.From}
		for _, count := range counts {
			length := count.Intersect(held).Duration().Milliseconds()
			m.Milliseconds, m.ReplicaMilliseconds = m.Milliseconds+length, m.ReplicaMilliseconds+length*int64(count.Replicas)
		}
		metered = append(metered, m)
	}
	return metered
}

// addObserved adds the observed periods' time, which runtimeOf leaves out. Hours without a count are
// not free: they are unmetered, at the mean of the counted hours and at least one replica.
func (p *poolMonth) addObserved(past, ahead ledger.Range) {
	hoursOf := func(milliseconds int64) *big.Rat { return big.NewRat(milliseconds, time.Hour.Milliseconds()) }
	for _, period := range p.pool.Periods {
		if !period.Observed {
			continue
		}
		var m Metering
		for _, own := range p.metering {
			if p.pool.PeriodAt(own.From) == period {
				m = own
			}
		}
		add := func(to *runtime, milliseconds int64, replicas *big.Rat) {
			gpus := new(big.Rat).Mul(replicas, period.GPUsPerReplica.Rat())
			to.add(period, ledger.Range{}, hoursOf(milliseconds), gpus.Mul(gpus, hoursOf(milliseconds)))
		}
		mean, assumed := big.NewRat(m.ReplicaMilliseconds, max(1, m.Milliseconds)), big.NewRat(1, 1)
		if mean.Cmp(assumed) > 0 {
			assumed = mean
		}
		missed := max(0, past.Clip(period.From, period.Until).Duration().Milliseconds()-m.Milliseconds)
		add(p.accrued, m.Milliseconds, mean)
		add(p.accrued, missed, assumed)
		add(p.unmetered, missed, assumed)
		if m.Milliseconds == 0 {
			mean = assumed
		}
		add(p.ahead, ahead.Clip(period.From, period.Until).Duration().Milliseconds(), mean)
	}
}
