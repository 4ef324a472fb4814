package fitview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// Name is what a fit is of.
func Name(fit *gputime.Fit) string {
	models := slices.DeleteFunc(slices.Clone(fit.Models), func(model string) bool { return model == "" })
	return cmp.Or(strings.Join(models, ", "), "requests without a model")
}

// Basis says how a method arrives at GPU time.
func Basis(method gputime.Method) string {
	switch method {
	case gputime.StepTime:
		return "GPU time is fitted to the engines' prefill and decode times"
	case gputime.EngineTime:
		return "the engines' busy time is shared by how long they ran each request"
	default:
		return "GPU time could not be measured, so the pool's hours are shared by " + strings.ReplaceAll(string(method), "_", " ")
	}
}

// Explain returns how each fit prices a request in a measured period, a step a line.
func Explain(period *pricing.Period, fits []*gputime.Fit, zone *time.Location) (steps []string) {
	if len(fits) == 0 && period.Method != gputime.Measuring {
		return []string{"still measuring: until then the other pools of its price group set the price"}
	}
	if len(fits) == 0 {
		return []string{"still measuring: there is no price until about 250 requests have ended, and those before it are priced then"}
	}
	step := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	for _, fit := range fits {
		state := "not final: it moves until its day has ended"
		if fit.Final {
			state = "final"
		}
		step("%s: %s", Name(fit), Basis(fit.Method))
		step("  the fit of %s, from %d requests, is %s", fit.From.In(zone).Format(time.DateOnly), fit.Requests, state)
		if s := fit.Steps; s != nil {
			step("  one engine step = %.3g s + %.3g s per sequence + %.3g s per prefill token + %.3g s per prefill pair + %.3g s per context token",
				s.Fixed, s.Sequence, s.PrefillToken, s.PrefillPair, s.ContextToken)
			step("  limits: max_num_seqs %d (%s), kv_cache_tokens %d (%s), data-parallel ranks %d",
				s.MaxNumSeqs.Value, s.MaxNumSeqs.Source, s.KVCacheTokens.Value, s.KVCacheTokens.Source, s.Ranks)
			if s.HeldOut > 0 {
				step("  median error on %d held-out requests: %.1f%%", s.HeldOut, 100*s.Error)
			}
		}
		for _, note := range fit.Notes {
			step("  note: %s", note)
		}
		steps = append(steps, worked(period, fit)...)
	}
	return steps
}

// worked gives the time of each unit, and adds them up for the fit's example.
func worked(period *pricing.Period, fit *gputime.Fit) []string {
	tokens, amounts := fit.Example.Tokens, fit.Example.Vector()
	steps := []string{fmt.Sprintf("  a typical request, of %d tokens in (%d cached) and %d out, takes of one replica:", tokens.Input, tokens.Cached, tokens.Output)}
	var total decimal.Decimal
	for i, picoseconds := range new(fit.Picoseconds).Terms() {
		if each, amount := decimal.New(*picoseconds, -gputime.Decimals), *amounts.Terms()[i]; !each.IsZero() {
			seconds := each.Mul(decimal.NewFromInt(amount))
			total = total.Add(seconds)
			steps = append(steps, fmt.Sprintf("    %d × %s s per %s = %s s", amount, each, gputime.Units[i], seconds.StringFixed(6)))
		}
	}
	gpus, own := period.GPUsBehind(fit), period.RatesOf(fit)
	return append(steps, fmt.Sprintf("  its cost = %s s × %s GPUs = %s GPU seconds, / 3600 × %s = %s",
		total.StringFixed(6), gpus, total.Mul(gpus).StringFixed(6), own.Measured.GPUHour, own.ChargeUsage("", fit.Example).Total().StringFixed(8)))
}
