package measuring

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/stepfit"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// sampleSize bounds the time and memory of a fit.
	sampleSize = 30_000
	// windows is over how many times of day a larger day's sample is spread, and probeSize how many requests tell the replicas at each.
	windows, probeSize = 6, 2000
)

type replicaName struct{ service, instance string }

// series is what one replica served in a stretch of time.
type series struct {
	stepfit.Series
	replicaName
	models []string
	// generating counts the requests that wrote text from text.
	generating int
}

// sample is some of a pool's requests, by replica.
type sample struct {
	series []*series
	// replicas is how many ran side by side.
	replicas int64
}

// read returns the pool's requests from a time on, by replica. A limit of 0 is none.
func (p *poolJob) read(ctx context.Context, within ledger.Range, limit int, filters ...requestlog.Filter) (all []*series, err error) {
	log, err := p.usage.Log(ctx)
	if err != nil || within.IsEmpty() {
		return nil, err
	}
	query := requestlog.RequestsQuery{Limit: limit, Selection: requestlog.Selection{
		Span: requestlog.SpanOf(within.From, within.To), Timeline: requestlog.Uniform(p.tariff),
		Filters: append(filters, requestlog.Filter{Name: "pool", Values: []string{p.pool.Name}}),
	}}
	byName := make(map[replicaName]*series)
	err = log.Requests(ctx, query, func(whole *match.Request, _ requestlog.Position) error {
		for r, isPrefill := range whole.Parts() {
			if r.Usage != match.UsageEngine || (r.Other.Service != "" && p.tariff.PoolFor(pricing.SubjectOf(r), time.Unix(0, r.End)) != p.pool) {
				continue
			}
			name := replicaName{r.Service, cmp.Or(r.Replica, r.Service)}
			if byName[name] == nil {
				byName[name] = &series{replicaName: name, Series: stepfit.Series{From: math.Inf(-1), To: math.Inf(1)}}
				all = append(all, byName[name])
			}
			byName[name].add(r, isPrefill, p.epoch)
		}
		return nil
	})
	return all, err
}

func (s *series) add(r *match.Request, isPrefill bool, epoch int64) {
	if !slices.Contains(s.models, r.Model) {
		s.models = append(s.models, r.Model)
	}
	if r.Tokens.Output > 0 && !slices.ContainsFunc(r.IDs(), func(id string) bool { return !engine.Suits(id, true) }) {
		s.generating++
	}
	s.Requests = append(s.Requests, timesOf(r, isPrefill, epoch))
}

// timesOf goes by the engine's clock wherever the first token's time allows.
func timesOf(r *match.Request, isPrefill bool, epoch int64) stepfit.Request {
	seconds := func(at int64) float64 { return time.Duration(at - epoch).Seconds() }
	t, ran := r.Timings, float64(r.Work.EngineMicros)/1e6
	prefill, decode := t.Prefill.Seconds(), t.Decode.Seconds()
	if prefill == 0 && t.FirstToken > 0 {
		prefill = max(0, t.FirstToken-t.Queue).Seconds()
	}
	if decode == 0 && prefill > 0 && r.Tokens.Output > 1 {
		decode = max(0, ran-prefill)
	}
	first := seconds(r.FirstTokenAt)
	switch {
	case isPrefill:
		decode = 0
	case r.Other.Service != "":
		prefill, first = 0, seconds(r.End)-decode
	case r.FirstTokenAt == 0:
		first = seconds(r.End) - decode
	}
	timed := stepfit.Request{
		Scheduled: first - prefill, FirstToken: first, End: first + decode, Sequences: float64(max(1, r.Sequences)),
		Fresh: float64(r.Tokens.Input - r.Tokens.Cached), Cached: float64(r.Tokens.Cached), Output: float64(r.Tokens.Output),
	}
	if isPrefill {
		timed.Sequences = max(1, timed.Output)
	}
	timed.Arrived, timed.Ran = timed.Scheduled-t.Queue.Seconds(), stepfit.Interval{From: seconds(r.End) - ran, To: seconds(r.End)}
	return timed
}

// cutEnd leaves out of the fit the last requests, beside which ran others that had not ended yet.
func (s *series) cutEnd() {
	lengths := make([]float64, len(s.Requests))
	for i, r := range s.Requests {
		lengths[i] = r.End - r.Scheduled
	}
	slices.Sort(lengths)
	s.To = s.Requests[len(s.Requests)-1].End - lengths[len(lengths)*95/100]
}

// take returns all requests of a range if they are few, and else unbroken stretches of single replicas of some models.
func (p *poolJob) take(ctx context.Context, within ledger.Range, used byModel, models []string) (sample, error) {
	if within = within.Clip(p.pruned, time.Time{}); used.of().calls <= sampleSize {
		all, err := p.read(ctx, within, 2*sampleSize)
		for _, s := range all {
			if last := s.Requests[len(s.Requests)-1].Ran.To; time.Duration(p.now.UnixNano()-p.epoch).Seconds()-last < time.Minute.Seconds() {
				s.cutEnd()
			}
		}
		return sample{all, sideBySide(all)}, err
	}
	var taken sample
	var counts []int64
	for _, model := range models {
		// An adapter is found among the requests of its base's replicas.
		if used[model].served == 0 || slices.ContainsFunc(taken.series, func(s *series) bool { return slices.Contains(s.models, model) }) {
			continue
		}
		starts, served, err := p.busyTimes(ctx, within, model)
		if err != nil {
			return sample{}, err
		}
		size := max(enough, int(sampleSize*used[model].served/used.of(models...).served)/max(1, len(starts)))
		for i, start := range starts {
			part := within.Clip(start, time.Time{})
			if i+1 < len(starts) {
				part.To = starts[i+1]
			}
			window, replicas, err := p.window(ctx, part, model, served, i, size)
			if err != nil {
				return sample{}, err
			}
			taken.series, counts = append(taken.series, window...), append(counts, replicas)
		}
	}
	if slices.Sort(counts); len(counts) > 0 {
		taken.replicas = counts[len(counts)/2]
	}
	return taken, nil
}

// window reads the nth of the replicas that serve a model at the start of a range.
func (p *poolJob) window(ctx context.Context, within ledger.Range, model string, served requestlog.Filter, n, size int) (window []*series, replicas int64, err error) {
	probe, err := p.read(ctx, within, probeSize, served)
	own := slices.DeleteFunc(slices.Clone(probe), func(s *series) bool { return !slices.Contains(s.models, model) })
	if err == nil && len(own) == 0 {
		own, err = p.read(ctx, within, windows, served, requestlog.Filter{Name: "model", Values: []string{model}})
	}
	if err != nil || len(own) == 0 {
		return nil, int64(len(probe)), err
	}
	name := own[n%len(own)].replicaName
	window, err = p.read(ctx, within, size, requestlog.Filter{Name: "engine", Values: []string{name.service}}, requestlog.Filter{Name: "replica", Values: []string{name.instance}})
	window = slices.DeleteFunc(window, func(s *series) bool { return s.replicaName != name })
	for _, s := range window {
		s.From = s.Requests[0].End
		s.cutEnd()
	}
	return window, int64(len(probe)), err
}

// busyTimes returns the starts of parts of a range that lie evenly apart in a model's requests.
// The filter passes what the pool's engines served, which after an outage can begin thousands of requests later.
func (p *poolJob) busyTimes(ctx context.Context, within ledger.Range, model string) (starts []time.Time, served requestlog.Filter, err error) {
	const parts = 96
	served.Name = "engine"
	var cuts, times []time.Time
	for at := within.From; at.Before(within.To); at = at.Add(max(ledger.Quarter, (within.Duration() / parts).Truncate(ledger.Quarter))) {
		cuts = append(cuts, at)
	}
	var total int64
	var upTo []int64
	err = p.usage.Slices(ctx, p.tariff, ledger.Query{Range: within, Cuts: cuts}, func(slice ledger.Slice) {
		if slice.Charge.Pool != p.pool.Name || !slice.Served {
			return
		}
		if !slices.Contains(served.Values, slice.Service) {
			served.Values = append(served.Values, slice.Service)
		}
		if slice.Model == model {
			total += tallyOf(slice).served
			times, upTo = append(times, slice.Range.From), append(upTo, total)
		}
	})
	for window := range min(total, windows) {
		i, _ := slices.BinarySearch(upTo, (2*window+1)*total/(2*min(total, windows)))
		starts = append(starts, times[i])
	}
	return slices.CompactFunc(starts, time.Time.Equal), served, err
}

// sideBySide returns how many replicas were there at the time of the median request. One that replaces another counts once.
func sideBySide(all []*series) int64 {
	var counts []int64
	for _, s := range all {
		for i := 0; i < len(s.Requests); i += 10 {
			var count int64
			for _, other := range all {
				const gaps = 5 // how long one may be silent, in its usual gaps between requests
				first, last := other.Requests[0].Ran.From, other.Requests[len(other.Requests)-1].Ran.To
				slack := max(gaps*(last-first)/float64(len(other.Requests)), time.Hour.Seconds()/float64(len(other.Requests)))
				if at := s.Requests[i].Ran.To; at >= first-slack && at <= last+slack {
					count++
				}
			}
			counts = append(counts, count)
		}
	}
	if slices.Sort(counts); len(counts) == 0 {
		return 0
	}
	return counts[len(counts)/2]
}
