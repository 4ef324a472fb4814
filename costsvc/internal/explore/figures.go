package explore

import (
	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/plan"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// decimals is the precision of GPU time and of loads.
const decimals = 6

// tally adds up usage and its GPU time.
type tally struct {
	usage      requestlog.Usage
	gpuSeconds decimal.Decimal
	// timed and untimed say that there was work whose GPU time is known, and unknown.
	timed, untimed bool
	untimedTokens  int64
}

func tallyOf(part requestlog.Part) (t tally) {
	billable := part.Counts.Billable()
	charge := part.Basis.Tariff.PriceUsage(part.Subject(), billable, part.From)
	if t.usage.AddPart(part, charge); charge.State == pricing.External || billable == (gputime.Usage{}) {
		return t
	}
	if t.gpuSeconds, t.timed = plan.GPUSeconds(part.Basis.Tariff, part.Row, charge, part.From); !t.timed {
		t.untimed, t.untimedTokens = true, part.Counts.Tokens.Total()
	}
	return t
}

func (t *tally) add(other *tally) {
	u, more := &t.usage, &other.usage
	u.Add(more.Counts, 1)
	u.Cost, u.External, u.ExternalUSD = u.Cost.Add(more.Cost), u.External.Add(more.External), u.ExternalUSD.Add(more.ExternalUSD)
	u.UnpricedTokens, u.Unconverted = u.UnpricedTokens+more.UnpricedTokens, u.Unconverted || more.Unconverted
	t.gpuSeconds, t.untimedTokens = t.gpuSeconds.Add(other.gpuSeconds), t.untimedTokens+other.untimedTokens
	t.timed, t.untimed = t.timed || other.timed, t.untimed || other.untimed
}

func (t *tally) figures() costapi.Figures {
	u := &t.usage
	f := costapi.Figures{
		Requests: u.Requests, FailedAttempts: u.Failed, MissingUsage: u.MissingUsage,
		InputTokens: u.Tokens.Input, CachedInputTokens: u.Tokens.Cached, OutputTokens: u.Tokens.Output,
		Cost: u.Cost, UnpricedTokens: u.UnpricedTokens, ExternalCostUSD: u.ExternalUSD, UntimedTokens: t.untimedTokens,
	}
	if !u.Unconverted {
		f.TotalCost = new(u.Cost.Add(u.External))
	}
	if t.timed || !t.untimed {
		f.GPUSeconds = new(t.gpuSeconds.Round(decimals))
	}
	return f
}
