package explore

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// sampleSize is about the most requests behind a series' latencies or a heat map.
const sampleSize = 100_000

// latencies are a sample of requests.
type latencies struct {
	sample   costapi.Sample
	requests []timed
}

type timed struct {
	end    int64
	labels []string
	// values are in the order of requestlog.Latencies.
	values [3]int64
}

func readLatencies(ctx context.Context, log *requestlog.Log, selection requestlog.Selection, group string, size int64) (l latencies, err error) {
	query := requestlog.SampleQuery{Selection: selection, Measures: requestlog.Latencies, Size: size}
	if group != "" {
		query.Groups = []string{onceEach(group)}
	}
	l.sample.OneIn, err = log.Sample(ctx, query, func(seen *requestlog.Observation) {
		request := timed{end: seen.End, values: [3]int64(seen.Values)}
		if group != "" {
			request.labels = valuesOf(group, seen.Labels[0])
		}
		l.requests = append(l.requests, request)
	})
	l.sample.Requests = int64(len(l.requests))
	return l, err
}

// onceEach returns the group in which a request has one label. valuesOf reads that label.
func onceEach(group string) string {
	if group == "tag" {
		return requestlog.TagList
	}
	return group
}

func valuesOf(group, label string) (values []string) {
	if group != "tag" {
		return []string{label}
	}
	if json.Unmarshal([]byte(label), &values) != nil || len(values) == 0 {
		return []string{""}
	}
	return values
}

func (l latencies) distribute(steps steps, values []string, lines []line, all line) {
	for _, request := range l.requests {
		step := steps.index(request.end)
		all[step].times.add(request)
		for _, label := range request.labels {
			i := slices.Index(values, label)
			if i < 0 {
				i = len(values)
			}
			lines[i][step].times.add(request)
		}
	}
}

func (l latencies) p95ByLabel(measure requestlog.Measure) map[string]int64 {
	values, p95 := make(map[string][]int64), make(map[string]int64)
	i := slices.Index(requestlog.Latencies, measure)
	for _, request := range l.requests {
		for _, label := range request.labels {
			values[label] = append(values[label], request.values[i])
		}
	}
	for label, own := range values {
		if own = slices.DeleteFunc(own, func(value int64) bool { return value == requestlog.Unknown }); len(own) > 0 {
			slices.Sort(own)
			p95[label] = nearestRank(own, 95)
		}
	}
	return p95
}

func nearestRank(sorted []int64, percent int) int64 { return sorted[(len(sorted)*percent+99)/100-1] }

// distributions have the known values of each latency.
type distributions [3][]int64

func (d *distributions) add(request timed) {
	for i, value := range request.values {
		if value != requestlog.Unknown {
			d[i] = append(d[i], value)
		}
	}
}

func (d *distributions) merge(other distributions) {
	for i := range d {
		d[i] = append(d[i], other[i]...)
	}
}

func (d *distributions) percentiles() costapi.Percentiles {
	var ranks [3][]time.Duration
	for i, values := range d {
		if slices.Sort(values); len(values) > 0 {
			for _, percent := range []int{50, 95, 99} {
				ranks[i] = append(ranks[i], time.Duration(nearestRank(values, percent)))
			}
		}
	}
	return Percentiles(ranks)
}

// Percentiles names those of a requestlog.Usage.
func Percentiles(all [3][]time.Duration) (p costapi.Percentiles) {
	of := func(measure requestlog.Measure) (p50, p95, p99 *float64) {
		if ranks := all[slices.Index(requestlog.Latencies, measure)]; len(ranks) > 0 {
			return new(ranks[0].Seconds()), new(ranks[1].Seconds()), new(ranks[2].Seconds())
		}
		return nil, nil, nil
	}
	p.DurationP50, p.DurationP95, p.DurationP99 = of(requestlog.Duration)
	p.QueueP50, p.QueueP95, p.QueueP99 = of(requestlog.Queue)
	p.FirstTokenP50, p.FirstTokenP95, p.FirstTokenP99 = of(requestlog.FirstToken)
	return p
}
