package measuring

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// tally is some usage of one pool.
type tally struct {
	gputime.Usage
	// calls counts the requests, or a prefill engine's halves of them. served are those with engine spans, and counted those with tokens.
	calls, served, counted int64
	servedTokens           int64
}

func (t *tally) add(other tally) {
	t.Tokens.Add(other.Tokens, 1)
	t.Work.Add(other.Work, 1)
	t.Requests, t.calls, t.served, t.counted = t.Requests+other.Requests, t.calls+other.calls, t.served+other.served, t.counted+other.counted
	t.servedTokens += other.servedTokens
}

func tallyOf(slice ledger.Slice) tally {
	t := tally{Usage: slice.Billable()}
	if t.calls = t.Requests; t.calls == 0 { // a prefill gives one token
		t.calls = slice.Tokens.Output
	}
	if t.counted = t.calls - slice.MissingSuccesses; slice.Served {
		t.served, t.servedTokens = t.calls, slice.Tokens.Total()
	}
	return t
}

// byModel is a pool's usage in some time.
type byModel map[string]tally

func (b byModel) add(model string, t tally) {
	t.add(b[model])
	b[model] = t
}

// of adds up some models, or all if none is named.
func (b byModel) of(models ...string) (sum tally) {
	if len(models) == 0 {
		for _, t := range b {
			sum.add(t)
		}
	}
	for _, model := range models {
		sum.add(b[model])
	}
	return sum
}

// poolDay names a day of a pool by its midnight, in Unix seconds.
type poolDay struct {
	pool string
	day  int64
}

// census is the usage of the measured pools, from the ledger's totals.
type census map[poolDay]byModel

func dayOf(at time.Time, zone *time.Location) ledger.Range {
	year, month, day := at.In(zone).Date()
	return ledger.Range{From: pricing.Midnight(year, month, day, zone), To: pricing.Midnight(year, month, day+1, zone)}
}

// takeCensus needs a tariff without fits, in which all usage of a measured pool is still measuring.
func takeCensus(ctx context.Context, usage *ledger.Ledger, tariff *pricing.Tariff, within ledger.Range) (census, error) {
	c := make(census)
	return c, usage.Slices(ctx, tariff, ledger.Query{Range: within, Daily: true}, func(slice ledger.Slice) {
		if t := tallyOf(slice); slice.Charge.Cause == gputime.Measuring && (t.calls > 0 || t.Tokens.Total() > 0) {
			key := poolDay{slice.Charge.Pool, dayOf(slice.Range.From, tariff.Zone.Location).From.Unix()}
			if c[key] == nil {
				c[key] = make(byModel)
			}
			c[key].add(slice.Model, t)
		}
	})
}

func (c census) within(pool string, r ledger.Range) byModel {
	sum := make(byModel)
	for key, models := range c {
		if key.pool == pool && key.day >= r.From.Unix() && key.day < r.To.Unix() {
			for model, t := range models {
				sum.add(model, t)
			}
		}
	}
	return sum
}

// widen adds the nearest days with usage of some models, earlier ones first, until those have enough requests.
func (c census) widen(pool string, r ledger.Range, models []string, zone *time.Location) ledger.Range {
	for c.within(pool, r).of(models...).calls < enough {
		var before, after int64
		for key, used := range c {
			switch {
			case key.pool != pool || used.of(models...).calls == 0:
			case key.day < r.From.Unix():
				before = max(before, key.day)
			case key.day >= r.To.Unix() && (after == 0 || key.day < after):
				after = key.day
			}
		}
		switch {
		case before > 0:
			r.From = time.Unix(before, 0)
		case after > 0:
			r.To = dayOf(time.Unix(after, 0), zone).To
		default:
			return r
		}
	}
	return r
}
