package coverage

import (
	"math"
	"time"

	"github.com/gputoll/gputoll/internal/model/engine"
)

const (
	processStart = "process_start_time_seconds"

	// maxCount is past any real counter, and keeps sums inside an int64.
	maxCount = 1e15
	// maxSeries bounds what is remembered of one replica.
	maxSeries = 1000
	// heldPerRequest is how many mean requests' worth of tokens a running request is taken to hold at most.
	heldPerRequest = 4
)

// counter is the last reading of one series.
type counter struct {
	value, finished int64
	created         float64
	// held are tokens that were counted and whose requests seem to be running still.
	held int64
}

// family follows the series of one counter.
type family map[seriesKey]counter

// step is how a counter moved between two scrapes.
type step struct {
	counted, ended int64
}

// advance takes a scrape. The ledger books a request when it ends, so ended follows the
// histogram. What the running requests cannot account for was aborted, and has ended too.
func (f family) advance(metrics reading, names engine.Counter, restarted bool) (steps map[seriesKey]step, reset bool) {
	created, running := metrics.bySeries(math.Min, names.Name+"_created"), metrics.gauges(metrics.engine.Metrics.Running)
	sums, counts := metrics.bySeries(add, names.Histogram+"_sum"), metrics.bySeries(add, names.Histogram+"_count")
	steps = make(map[seriesKey]step)
	for key, value := range metrics.totals(names) {
		last, known := f[key]
		if !known && len(f) >= maxSeries {
			continue
		}
		sum, hasHistogram := sums[key]
		hasHistogram = hasHistogram || (names.Histogram != "" && metrics.sharesPage()) // Ray shows none until a request has ended
		now := counter{value: int64(value), finished: int64(sum), created: created[key]}
		var lost int64
		if known && (restarted || now.value < last.value || moved(last.created, now.created)) {
			lost, last, reset = last.held, counter{}, true
		}
		counted := now.value - last.value
		finished := max(0, now.finished-last.finished)
		open := max(0, last.held+counted-finished)
		if hasHistogram && running[key] > 0 {
			if now.held = open; counts[key] > 0 {
				now.held = int64(min(float64(open), running[key]*heldPerRequest*sum/counts[key]))
			}
		}
		f[key], steps[key] = now, step{counted, lost + finished + open - now.held}
	}
	// After a restart a late counter is absent, and then begins at zero.
	if metrics.engine.Metrics.LateCounters && len(steps) == 0 && len(f) > 0 {
		clear(f)
		reset = true
	}
	return steps, reset
}

// moved allows for a start time that is worked out from the boot time, and so wavers by a second.
func moved(before, now float64) bool {
	return before > 0 && now > 0 && (now-before > 1.5 || before-now > 1.5)
}

// replica is what is remembered of one address.
type replica struct {
	input, output, requests family
	started                 float64
	// read is when it last answered with token counters. It is zero until then.
	read time.Time
	// unseen is set when it may have served requests since then without being read.
	unseen bool
	// ended is ReplicaState.EndedTokens.
	ended int64
}

// progress is what a replica did since it was last read.
type progress struct {
	counted, ended ByModel
	requests       int64
	// whole is false when it may have done more.
	whole bool
}

// advance takes a scrape with token counters. Since is the pool's previous round: a new replica's
// totals count only if it began after that, as one did that has appeared on a page which was read then.
func (r *replica) advance(metrics reading, appeared bool, since, now time.Time) progress {
	names := &metrics.engine.Metrics
	started, _ := metrics.Metrics.Max(processStart)
	restarted, first := moved(r.started, started), r.read.IsZero()
	inputs, inputReset := r.input.advance(metrics, names.Input, restarted)
	outputs, outputReset := r.output.advance(metrics, names.Output, restarted)
	requests, _ := r.requests.advance(metrics, names.Requests, restarted)
	p := progress{counted: ByModel{}, ended: ByModel{}, whole: !r.unseen || (!inputReset && !outputReset)}
	r.started, r.read, r.unseen = started, now, false

	for key, moved := range inputs {
		p.counted.add(ByModel{key.model: {Input: moved.counted}})
		p.ended.add(ByModel{key.model: {Input: moved.ended}})
	}
	for key, moved := range outputs {
		p.counted.add(ByModel{key.model: {Output: moved.counted}})
		p.ended.add(ByModel{key.model: {Output: moved.ended}})
	}
	for _, moved := range requests {
		p.requests += moved.counted
	}
	created, _ := metrics.Metrics.Max(names.Names(names.Input.Name + "_created")...)
	young := appeared || (!since.IsZero() && max(started, created) >= float64(since.Unix()))
	if first && !young && p.counted.sum().Total() > 0 {
		return progress{}
	}
	return p
}
