package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
)

const (
	// lateness is how long a request's other half may take to arrive. Both SDKs export every 5 s.
	lateness = 10 * time.Second
	// skew is how far ahead of this clock a sender's may be.
	skew = time.Minute
	// maxModels is the most models that get an alert of their own for one cause. Clients can invent names.
	maxModels = 20
	// enoughRequests is the smallest sample from which a recovery or a share is believed.
	enoughRequests = 10
)

// The causes of ZeroSpend.
const (
	CauseNoPrice      = "no_price"
	CauseNoUsage      = "no_usage"
	CauseNoData       = "no_data"
	CauseGatewayPrice = "gateway_price"
)

// Usage is the part of the ledger that checks read.
type Usage interface {
	Slices(ctx context.Context, tariff *pricing.Tariff, query ledger.Query, visit func(ledger.Slice)) error
}

// spendCause is a reason for zero spend that shows in the ledger.
type spendCause struct {
	name string
	// affected counts the requests of a slice that have the cause.
	affected func(ledger.Slice) int64
	// mendable is set when a late span can take the cause away.
	mendable     bool
	summary, fix string
}

var spendCauses = []spendCause{
	{
		name: CauseNoPrice, mendable: true,
		affected: func(s ledger.Slice) int64 {
			return when(s.Charge.UnpricedTokens > 0 && s.Charge.Cause == "", s.Requests-s.CacheHits)
		},
		summary: "%s used tokens that no pool has a price for (%s in the last %s).",
		fix:     "Add the model to a pool's models, or its engine to a pool's services. A pool that generates text needs an output throughput or price.",
	},
	{
		name: CauseNoUsage, mendable: true,
		affected: func(s ledger.Slice) int64 {
			// A pool that is priced by time needs no tokens.
			byTime := s.Charge.Cause != "" || (s.Tokens.Total() == 0 && s.Charge.Total().IsPositive())
			return when(s.Charge.State != pricing.External && !byTime, s.MissingSuccesses)
		},
		summary: "%s answered without token counts (%s in the last %s).",
		fix:     "Set general_settings.always_include_stream_usage: true in LiteLLM. " + engine.TracingAdvice(),
	},
	{
		name:     CauseGatewayPrice,
		affected: func(s ledger.Slice) int64 { return when(s.Charge.Total().IsPositive(), s.GatewayZero) },
		summary:  "%s has a price here, but LiteLLM priced it at 0, so its budgets never run out (%s in the last %s).",
		fix:      "Run `gputoll litellm prices --apply`, which also prints the lines for models in LiteLLM's YAML file.",
	},
}

func when(condition bool, n int64) int64 {
	if condition {
		return n
	}
	return 0
}

// tally counts requests, and those among them that have a fault.
type tally struct{ all, affected int64 }

// trend is a tally over the whole window, and over its last fifth.
type trend struct{ whole, recent tally }

func (t *trend) add(recent bool, all, affected int64) {
	t.whole = tally{t.whole.all + all, t.whole.affected + affected}
	if recent {
		t.recent = tally{t.recent.all + all, t.recent.affected + affected}
	}
}

// faulty is false again as soon as enough recent requests were all sound.
func (t *trend) faulty() bool {
	return t.whole.affected > 0 && (t.recent.affected > 0 || t.recent.all < enoughRequests)
}

type trends map[string]*trend

func (t trends) of(key string) *trend {
	if t[key] == nil {
		t[key] = &trend{}
	}
	return t[key]
}

// Traffic checks the recent requests for ZeroSpend and LowMatchRate.
func Traffic(usage Usage, tariff *pricing.Tariff, window time.Duration, minMatched float64) Check {
	return Check{Name: "traffic", Run: func(ctx context.Context, now time.Time, found *Findings) error {
		ripe := now.Add(-lateness)
		recent := ripe.Add(-window / 5)
		byCause, byPool := make([]trends, len(spendCauses)), trends{}
		for i := range byCause {
			byCause[i] = trends{}
		}
		query := ledger.Query{Range: ledger.Range{From: ripe.Add(-window), To: now.Add(skew)}, Cuts: []time.Time{recent, ripe}}
		err := usage.Slices(ctx, tariff, query, func(s ledger.Slice) {
			isRecent, isRipe := !s.Range.From.Before(recent), s.Range.From.Before(ripe)
			model := strings.ToValidUTF8(cmp.Or(s.Model, s.PublicModel, s.Service, "(unnamed)"), "\uFFFD")
			for i, cause := range spendCauses {
				if isRipe || !cause.mendable || (s.Gateway && s.Served) {
					byCause[i].of(model).add(isRecent, s.Requests-s.CacheHits, cause.affected(s))
				}
			}
			if s.Served && isRipe {
				byPool.of(s.Charge.Pool).add(isRecent, s.Requests, when(!s.Gateway, s.Requests))
			}
		})
		if err != nil {
			return err
		}
		for i, cause := range spendCauses {
			cause.raise(found, byCause[i], window)
		}
		for pool, t := range byPool {
			raiseUnmatched(found, pool, t, minMatched)
		}
		return nil
	}}
}

func (c spendCause) raise(found *Findings, byModel trends, window time.Duration) {
	raise := func(label, subject string, requests int64) {
		found.Raise(ZeroSpend, Labels{Cause: c.name, Model: label}, Warning, fmt.Sprintf(c.summary, subject, words.Plural(requests, "request"), words.Brief(window)), c.fix)
	}
	models := slices.DeleteFunc(slices.Sorted(maps.Keys(byModel)), func(model string) bool { return !byModel[model].faulty() })
	// The busiest come first, so that invented names cannot crowd out a real model.
	slices.SortStableFunc(models, func(a, b string) int { return cmp.Compare(byModel[b].whole.affected, byModel[a].whole.affected) })
	var rest int64
	for i, model := range models {
		if i < maxModels {
			raise(model, "Model "+model, byModel[model].whole.affected)
		} else {
			rest += byModel[model].whole.affected
		}
	}
	if rest > 0 {
		raise("", "Each of "+words.Plural(int64(len(models)-maxModels), "further model"), rest)
	}
}

func raiseUnmatched(found *Findings, pool string, t *trend, minMatched float64) {
	// The shortest stretch with enough requests shows a fall, and a recovery, soonest.
	sample := t.recent
	if sample.all < 10*enoughRequests {
		sample = t.whole
	}
	matched := sample.all - sample.affected
	if sample.all < enoughRequests || !t.faulty() || float64(matched) >= minMatched*float64(sample.all) {
		return
	}
	found.Raise(LowMatchRate, Labels{Pool: pool}, Warning,
		fmt.Sprintf("Only %d of the last %d engine requests in pool %s have a gateway call. No team pays for the rest.", matched, sample.all, cmp.Or(pool, "(none)")),
		"Check that every LiteLLM proxy sends its spans here with OTEL_TRACES_SAMPLER=always_on, and that no client calls the engine directly.")
}
