package measuring

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/stepfit"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// enough is how many requests a model that generates text needs for a price.
const enough = 250

// Engines is what the scrapes say of the replicas that serve a model. Zero is unknown.
type Engines struct {
	// KVCacheTokens is that of one rank.
	KVCacheTokens, Ranks int64
}

// poolJob measures one pool.
type poolJob struct {
	usage *ledger.Ledger
	// tariff has no fits.
	tariff      *pricing.Tariff
	pool        *pricing.Pool
	period      *pricing.Period
	census      census
	engines     func(pool string, models []string) Engines
	now, pruned time.Time
	// epoch keeps the times of requests small.
	epoch int64
}

// group is a served model with its adapters: the models that share a replica.
type group struct {
	models []string
	series []*series
}

func groupsOf(all []*series) (groups []*group) {
	for _, s := range all {
		own := &group{slices.Clone(s.models), []*series{s}}
		groups = slices.DeleteFunc(groups, func(other *group) bool {
			// Requests without a model say nothing of which replicas are alike, unless a replica has no others.
			alike := slices.ContainsFunc(other.models, func(model string) bool {
				return slices.Contains(own.models, model) && (model != "" || len(own.models)+len(other.models) == 2)
			}) || slices.ContainsFunc(other.series, func(o *series) bool { return o.replicaName == s.replicaName })
			if alike {
				own.models, own.series = slices.Compact(slices.Sorted(slices.Values(append(own.models, other.models...)))), append(other.series, own.series...)
			}
			return alike
		})
		groups = append(groups, own)
	}
	return groups
}

// fit returns the fits of a range, the busiest model's first. A model with too few requests in it borrows the nearest days.
func (p *poolJob) fit(ctx context.Context, within ledger.Range) (fits []*gputime.Fit, err error) {
	p.epoch = within.From.UnixNano()
	used := p.census.within(p.pool.Name, within)
	left := slices.SortedFunc(maps.Keys(used), func(a, b string) int { return cmp.Or(cmp.Compare(used[b].calls, used[a].calls), cmp.Compare(a, b)) })
	fitIn := func(within ledger.Range, models []string) error {
		used := p.census.within(p.pool.Name, within)
		taken, err := p.take(ctx, within, used, models)
		for _, g := range groupsOf(taken.series) {
			if err != nil || !slices.ContainsFunc(g.models, func(model string) bool { return slices.Contains(left, model) }) {
				continue
			}
			var fit *gputime.Fit
			if fit, err = p.fitGroup(ctx, g, taken.replicas, within, used); fit != nil {
				fits, left = append(fits, fit), slices.DeleteFunc(left, func(model string) bool { return slices.Contains(g.models, model) })
			}
		}
		return err
	}
	if err := fitIn(within, slices.Clone(left)); err != nil {
		return nil, err
	}
	for _, model := range slices.Clone(left) {
		if wider := p.census.widen(p.pool.Name, within, []string{model}, p.tariff.Zone.Location); slices.Contains(left, model) && wider != within && used[model].served > 0 {
			if err := fitIn(wider, []string{model}); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(fits, func(a, b *gputime.Fit) int {
		return cmp.Compare(used.of(b.Models...).calls, used.of(a.Models...).calls)
	})
	if len(fits) == 0 {
		return p.fitWithoutSpans(ctx, within, left)
	}
	for _, model := range left {
		if used[model].served == 0 {
			fits[0].Models = append(fits[0].Models, model)
			fits[0].Notes = append(fits[0].Notes, "No engine span tells of "+cmp.Or(model, "the calls without a model")+", which takes this fit.")
		}
	}
	return fits, nil
}

// fitGroup returns nil while there are too few requests.
func (p *poolJob) fitGroup(ctx context.Context, g *group, replicas int64, within ledger.Range, used byModel) (*gputime.Fit, error) {
	fit, total := &gputime.Fit{Models: g.models, Replicas: max(1, replicas)}, used.of(g.models...)
	in, generating, names := stepfit.Input{Seen: 1}, 0, make(map[replicaName]bool)
	for _, s := range g.series {
		in.Series, generating, fit.Requests = append(in.Series, s.Series), generating+s.generating, fit.Requests+int64(len(s.Requests))
		fit.Named, names[s.replicaName] = fit.Named || s.instance != s.service, true
		if !slices.Contains(fit.Services, s.service) {
			fit.Services = append(fit.Services, s.service)
		}
	}
	if share := stepfit.BusyShare(in.Series); int64(generating)*10 < fit.Requests && share > 0 {
		fit.Method, fit.Picoseconds.Engine = gputime.EngineTime, picoseconds(share/1e6)
		describeSum(fit, total, float64(total.Work.EngineMicros)*share/1e6)
		return fit, nil
	}
	if fit.Requests < enough {
		return nil, nil
	}
	const leastSeen = 0.1
	if all := total.Tokens.Total(); all > 0 {
		in.Seen = max(leastSeen, float64(total.servedTokens)/float64(all))
	}
	p.addLimits(&in, fit)
	result, poor := stepfit.Fit(in)
	if poor != nil {
		fit.Notes = append(fit.Notes, "The pool's cost is shared by the fallback, because "+poor.Error()+".")
		own := fit.Replicas
		if total.calls < used.of().calls {
			own = min(own, int64(len(names)))
		}
		return fit, p.shareCost(ctx, fit, within, total, own)
	}
	describeSteps(fit, result, in)
	return fit, nil
}

func (p *poolJob) addLimits(in *stepfit.Input, fit *gputime.Fit) {
	settings, scraped := p.period.Measured, p.engines(p.pool.Name, fit.Models)
	in.MaxNumSeqs = gputime.Limit{Value: settings.MaxNumSeqs, Source: gputime.Configured}
	if in.KVCacheTokens = (gputime.Limit{Value: settings.KVCacheTokens, Source: gputime.Configured}); settings.KVCacheTokens == 0 {
		in.KVCacheTokens = gputime.Limit{Value: scraped.KVCacheTokens, Source: gputime.Scraped}
	}
	// One rank on each page still leaves it open whether replicas share a name.
	if scraped.Ranks > 1 && fit.Named {
		in.Ranks = scraped.Ranks
	}
}

func picoseconds(seconds float64) int64 { return int64(math.Round(seconds * 1e12)) }

func describeSteps(fit *gputime.Fit, result *stepfit.Result, in stepfit.Input) {
	fresh, cached, output := result.Averages(in.Series)
	fit.Method, fit.Steps = gputime.StepTime, &result.Steps
	fit.Averages = gputime.Vector{Input: picoseconds(fresh), CachedInput: picoseconds(cached), Output: picoseconds(output)}
	fit.Picoseconds = gputime.Vector{
		Input: picoseconds(result.Fresh), Output: picoseconds(result.Output),
		Pairs: picoseconds(result.Pair * gputime.Kilo), Context: picoseconds(result.Context * gputime.Kilo),
	}
	requests := slices.Clone(slices.MaxFunc(in.Series, func(a, b stepfit.Series) int { return len(a.Requests) - len(b.Requests) }).Requests)
	slices.SortStableFunc(requests, func(a, b stepfit.Request) int { return cmp.Compare(result.Seconds(&a), result.Seconds(&b)) })
	median := requests[len(requests)/2]
	fit.Example = gputime.Plain(sighting.Tokens{Input: int64(median.Fresh + median.Cached), Cached: int64(median.Cached), Output: int64(median.Output)})

	note := func(holds bool, text string) {
		if holds {
			fit.Notes = append(fit.Notes, text)
		}
	}
	const doubtful, fewLost = 0.1, 0.95
	note(result.Steps.MaxNumSeqs.Source == gputime.Assumed, "No request waited for a place, so max_num_seqs is assumed. If the engine's is lower, output is too cheap: set it in the pool.")
	note(result.Steps.KVCacheTokens.Source == gputime.Assumed, "No request waited for the KV cache, so its size is assumed. Set kv_cache_tokens or metrics in the pool.")
	note(result.Steps.Ranks > 1 && in.Ranks == 0, "Several batches run under one replica's name, and their number is estimated. If they are replicas, give each a service.instance.id.")
	note(result.Steps.Error > doubtful, "The fit is loose, so take the GPU times as rough.")
	note(in.Seen < fewLost, "Some calls have no engine span. If a whole replica sends none, set gpus_per_replica.")
}

// describeSum gives a fit that needs no tokens their average time, and the mean request for an example.
func describeSum(fit *gputime.Fit, total tally, seconds float64) {
	if tokens := total.Tokens.Total(); tokens > 0 {
		each := picoseconds(seconds / float64(tokens))
		fit.Averages = gputime.Vector{Input: each, CachedInput: each, Output: each}
	}
	calls := max(1, total.calls)
	fit.Example = gputime.Plain(sighting.Tokens{Input: total.Tokens.Input / calls, Cached: total.Tokens.Cached / calls, Output: total.Tokens.Output / calls})
	fit.Example.Requests, fit.Example.Work.EngineMicros, fit.Example.Work.CallMicros = 1, total.Work.EngineMicros/calls, total.Work.CallMicros/calls
}
