package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/internal/model/match"
)

// bounds reach from an empty queue to a long generation, in seconds.
var bounds = [...]float64{0.001, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2, 3.5, 5, 10, 20, 35, 60, 120, 300, 900}

// phases are few by replica, where each has two dozen series for every pod.
var phases = [...]struct {
	byModel, byReplica *prometheus.Desc
	of                 func(*match.Request) time.Duration
}{
	{queueDesc, replicaQueueDesc, func(r *match.Request) time.Duration { return r.Timings.Queue }},
	{prefillDesc, nil, func(r *match.Request) time.Duration { return r.Timings.Prefill }},
	{decodeDesc, nil, func(r *match.Request) time.Duration { return r.Timings.Decode }},
	{firstTokenDesc, replicaFirstTokenDesc, func(r *match.Request) time.Duration { return r.Timings.FirstToken }},
	{perTokenDesc, replicaPerTokenDesc, func(r *match.Request) time.Duration { return r.PerToken }},
	{durationDesc, nil, (*match.Request).Duration},
}

// timingsKey has no replica for the whole model.
type timingsKey struct{ model, replica string }

func (e *Exporter) addTimings(r *match.Request, model string, now time.Time) {
	add := func(key timingsKey) {
		t := e.timings[key]
		if t == nil {
			t = &timings{shownFrom: now.Add(e.settings.Hold)}
			// A decoded name shares its memory with a whole bucket of requests.
			if e.timings[timingsKey{key.model, strings.Clone(key.replica)}] = t; key.replica != "" {
				e.replicas++
			}
		}
		t.last = now
		t.add(r)
	}
	add(timingsKey{model: model})
	if key := (timingsKey{model, validText(cmp.Or(r.Replica, r.Service))}); key.replica != "" {
		if e.timings[key] == nil && e.replicas >= maxReplicas {
			key.replica = other
		}
		add(key)
	}
}

// dropIdleReplicas frees the places of pods that are gone.
func (e *Exporter) dropIdleReplicas(now time.Time) {
	for key, t := range e.timings {
		if key.replica != "" && now.Sub(t.last) > replicaIdle {
			delete(e.timings, key)
			e.replicas--
		}
	}
}

// timings is the histograms of one key. The client library's cannot be held at zero.
type timings struct {
	shownFrom, last time.Time
	phases          [len(phases)]struct {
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

func (t *timings) collect(out chan<- prometheus.Metric, key timingsKey, now time.Time) {
	if now.Before(t.shownFrom) {
		t = &timings{}
	}
	for i, observed := range t.phases {
		desc, labels := phases[i].byModel, []string{key.model}
		if key.replica != "" {
			desc, labels = phases[i].byReplica, append(labels, key.replica)
		}
		if desc == nil {
			continue
		}
		var count uint64
		buckets := make(map[float64]uint64, len(bounds))
		for bucket, bound := range bounds {
			count += observed.counts[bucket]
			buckets[bound] = count
		}
		metric, err := prometheus.NewConstHistogram(desc, count+observed.counts[len(bounds)], observed.sum, buckets, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}
