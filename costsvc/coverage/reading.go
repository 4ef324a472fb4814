package coverage

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/model/engine"
)

// reading is one replica's part of a scrape.
type reading struct {
	scrape.Result
	// page is the address that was scraped. Where replicas share it, Address adds "#" and the replica's id.
	page string
	// engine is nil when the scrape failed or has no engine's metrics.
	engine *engine.Engine
}

// split returns a reading for each replica on a page, and at least one.
func split(result scrape.Result) (readings []reading) {
	whole := reading{Result: result, page: result.Address}
	names := slices.Sorted(maps.Keys(result.Metrics))
	parts := make(map[string]scrape.Metrics)
	for _, name := range names {
		of := engine.OfMetric(name)
		if of == nil || (whole.engine != nil && of != whole.engine) {
			continue
		}
		whole.engine = of
		for _, sample := range result.Metrics[name] {
			id := replicaOf(sample)
			if parts[id] == nil && id != "" && len(parts) < maxSeries {
				parts[id] = scrape.Metrics{}
			}
			if part := parts[id]; part != nil {
				part[name] = append(part[name], sample)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(parts)) {
		part := whole
		part.Address, part.Metrics = whole.page+"#"+id, parts[id]
		readings = append(readings, part)
	}
	if readings == nil {
		return []reading{whole}
	}
	return readings
}

func replicaOf(sample scrape.Sample) string {
	for _, label := range engine.ReplicaLabels {
		if id := sample.Label(label); id != "" {
			return id
		}
	}
	return ""
}

func (r reading) sharesPage() bool { return r.Address != r.page }

// seriesKey is a model on one data-parallel rank.
type seriesKey struct {
	model, rank string
}

func add(a, b float64) float64 { return a + b }

// bySeries merges the samples of the first name that has any.
func (r reading) bySeries(merge func(a, b float64) float64, names ...string) map[seriesKey]float64 {
	values := make(map[seriesKey]float64)
	for _, sample := range r.Metrics.Samples(r.engine.Metrics.Names(names...)...) {
		if sample.Value < 0 || sample.Value >= maxCount {
			continue
		}
		key := seriesKey{sample.Label(engine.ModelLabel), sample.Label(r.engine.Metrics.RankLabel)}
		if other, seen := values[key]; seen {
			sample.Value = merge(other, sample.Value)
		}
		values[key] = sample.Value
	}
	return values
}

// totals are a counter's values. Whether its name ends in _total depends on the version.
func (r reading) totals(counter engine.Counter) map[seriesKey]float64 {
	return r.bySeries(add, counter.Name+"_total", counter.Name)
}

func (r reading) gauges(names []string) map[seriesKey]float64 { return r.bySeries(math.Max, names...) }

// gauge merges the ranks. Nil is unknown.
func (r reading) gauge(merge func(a, b float64) float64, names []string) (all *float64) {
	for _, value := range r.gauges(names) {
		if all != nil {
			value = merge(*all, value)
		}
		all = &value
	}
	return all
}

// model is one that the replica serves, or "".
func (r reading) model() string {
	for _, samples := range r.Metrics {
		if model := samples[0].Label(engine.ModelLabel); model != "" {
			return model
		}
	}
	return ""
}

// cacheSize returns the tokens that the first rank's KV cache holds, or 0.
func (r reading) cacheSize() int64 {
	names := &r.engine.Metrics
	for _, sample := range r.Metrics.Samples(names.Names(names.CacheSize)...) {
		for _, labels := range names.CacheLabels {
			size := int64(1)
			for _, label := range labels {
				factor, _ := strconv.ParseInt(sample.Label(label), 10, 32) // None is no size
				size *= factor
			}
			if size > 0 {
				return size
			}
		}
		if len(names.CacheLabels) == 0 && sample.Value > 0 && sample.Value < maxCount {
			return int64(sample.Value)
		}
	}
	return 0
}

func (r reading) state() ReplicaState {
	state := ReplicaState{Address: r.Address}
	if r.Err != nil {
		state.Error = r.Err.Error()
		return state
	}
	if r.engine != nil {
		names := &r.engine.Metrics
		state.Engine = r.engine.Name
		state.Waiting, state.Running, state.KVCache = r.gauge(add, names.Waiting), r.gauge(add, names.Running), r.gauge(math.Max, names.KVCache)
		state.Model, state.Ranks, state.KVCacheTokens = r.model(), int64(len(r.gauges(names.Running))), r.cacheSize()
		state.HasCounters = names.LateCounters || r.sharesPage() || len(r.totals(names.Input))+len(r.totals(names.Output)) > 0
	}
	if !state.HasCounters {
		state.Problem, state.Fix = engine.ExplainPage(slices.Sorted(maps.Keys(r.Metrics)))
	}
	return state
}

// StatesOf returns the replicas that one scrape shows, and at least one.
func StatesOf(result scrape.Result) (states []ReplicaState) {
	for _, r := range split(result) {
		states = append(states, r.state())
	}
	return states
}
