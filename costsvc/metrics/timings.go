package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/internal/model/match"
)

// bounds reach from an empty queue to a long generation, in seconds.
var bounds = [...]float64{0.001, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2, 3.5, 5, 10, 20, 35, 60, 120, 300, 900}

var phases = [...]struct {
	desc *prometheus.Desc
	of   func(*match.Request) time.Duration
}{
	{queueDesc, func(r *match.Request) time.Duration { return r.Timings.Queue }},
	{prefillDesc, func(r *match.Request) time.Duration { return r.Timings.Prefill }},
	{decodeDesc, func(r *match.Request) time.Duration { return r.Timings.Decode }},
	{firstTokenDesc, func(r *match.Request) time.Duration { return r.Timings.FirstToken }},
	{perTokenDesc, func(r *match.Request) time.Duration { return r.PerToken }},
	{durationDesc, (*match.Request).Duration},
}

// timings is the histograms of one model. The client library's cannot be held at zero.
type timings struct {
	shownFrom time.Time
	phases    [len(phases)]struct {
		// counts has a last place for what exceeds every bound.
		counts [len(bounds) + 1]uint64
		sum    float64
	}
}

func (t *timings) add(r *match.Request) {
	for i, phase := range phases {
		if seconds := phase.of(r).Seconds(); seconds > 0 { // zero is unknown
			bucket, _ := slices.BinarySearch(bounds[:], seconds)
			t.phases[i].counts[bucket]++
			t.phases[i].sum += seconds
		}
	}
}

func (t *timings) collect(out chan<- prometheus.Metric, model string, now time.Time) {
	if now.Before(t.shownFrom) {
		t = &timings{}
	}
	for i, observed := range t.phases {
		var count uint64
		buckets := make(map[float64]uint64, len(bounds))
		for bucket, bound := range bounds {
			count += observed.counts[bucket]
			buckets[bound] = count
		}
		metric, err := prometheus.NewConstHistogram(phases[i].desc, count+observed.counts[len(bounds)], observed.sum, buckets, model)
		if err != nil {
			metric = prometheus.NewInvalidMetric(phases[i].desc, err)
		}
		out <- metric
	}
}
