package explore

import (
	"context"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// bounds are round numbers, six to each factor of ten from a millisecond on. The last lies years beyond any call.
var bounds = func() []time.Duration {
	all := []time.Duration{0}
	for tenth := 100 * time.Microsecond; tenth <= 1e17; tenth *= 10 {
		all = append(all, 10*tenth, 15*tenth, 20*tenth, 30*tenth, 50*tenth, 70*tenth)
	}
	return all
}()

// Heatmap counts a selection by step and by one of requestlog.Latencies.
func Heatmap(ctx context.Context, log *requestlog.Log, selection requestlog.Selection, measure requestlog.Measure, step string) (*costapi.Heatmap, error) {
	steps, err := stepsOf(selection, step, 0)
	if err != nil {
		return nil, err
	}
	kept, notes, err := retained(ctx, log, selection)
	if err != nil {
		return nil, err
	}
	answer := &costapi.Heatmap{
		Steps: steps.Steps, Measure: string(measure), Bounds: []float64{}, Counts: make([][]int64, len(steps.Times)),
		LatencyFrom: time.Unix(0, kept.Span.From).In(selection.Timeline.Zone),
	}
	for i := range answer.Counts {
		answer.Counts[i] = make([]int64, len(bounds))
	}
	first, end := len(bounds), 0
	query := requestlog.SampleQuery{Selection: kept, Measures: []requestlog.Measure{measure}, Size: sampleSize}
	answer.Sample.OneIn, err = log.Sample(ctx, query, func(seen *requestlog.Observation) {
		if answer.Sample.Requests++; seen.Values[0] < 0 {
			answer.Unknown++
			return
		}
		above, _ := slices.BinarySearch(bounds[:len(bounds)-1], time.Duration(seen.Values[0])+1)
		answer.Counts[steps.index(seen.End)][above-1]++
		first, end = min(first, above-1), max(end, above)
	})
	if err != nil {
		return nil, err
	}
	for i := first; i <= end; i++ {
		answer.Bounds = append(answer.Bounds, bounds[i].Seconds())
	}
	for i, counts := range answer.Counts {
		for j := range counts {
			counts[j] *= answer.Sample.OneIn
		}
		answer.Counts[i] = counts[min(first, end):end]
	}
	notes = append(notes, sampleNotes("Counts are estimated", answer.Sample)...)
	answer.Unknown, answer.Notes = answer.Unknown*answer.Sample.OneIn, notes
	return answer, nil
}
