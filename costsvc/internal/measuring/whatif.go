package measuring

import (
	"context"
	"errors"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// WhatIf returns the tariff as if every pool were measured, with one fit for each model over a range. It stores nothing.
func WhatIf(ctx context.Context, usage *ledger.Ledger, tariff *pricing.Tariff, within ledger.Range) (*pricing.Tariff, error) {
	bare := tariff.WithFits(func(*pricing.Pool) []*gputime.Fit { return nil })
	for _, pool := range bare.Pools {
		for i, period := range pool.Periods {
			if period.Measured == nil {
				pool.Periods[i] = new(*period)
				pool.Periods[i].Measured, pool.Periods[i].Throughput = &gputime.Settings{SizedReplicas: !period.GPUsPerReplica.Equal(period.GPUs)}, pricing.Throughput{}
			}
		}
	}
	within.From = dayOf(within.From, tariff.Zone.Location).From
	all, err := takeCensus(ctx, usage, bare, within)
	pruned, prunedErr := prunedOf(ctx, usage)
	err = errors.Join(err, prunedErr)
	measured := bare.WithFits(func(pool *pricing.Pool) (fits []*gputime.Fit) {
		job := &poolJob{
			usage: usage, tariff: bare, pool: pool, period: measuredIn(pool, within), census: all, now: time.Now(), pruned: pruned,
			engines: func(string, []string) Engines { return Engines{} },
		}
		if err == nil && len(all.within(pool.Name, within)) > 0 {
			fits, err = job.fit(ctx, within)
		}
		for _, fit := range fits {
			fit.From = within.From
		}
		return fits
	})
	return measured, err
}
