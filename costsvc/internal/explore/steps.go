// Package explore answers the explorer's questions from the request log: series, heat maps, comparisons and runs.
package explore

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	day = 24 * time.Hour
	// usualSteps fill a chart.
	usualSteps = 170
	// MaxSteps hold two months of hours, or four years of days.
	MaxSteps = 1500
)

// StepNames are the lengths that a step can have, from the shortest.
var StepNames = []string{"10s", "1m", "5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d"}

func lengthOf(name string) time.Duration {
	if length, err := time.ParseDuration(name); err == nil {
		return length
	}
	return day
}

// steps are those of an answer.
type steps struct {
	costapi.Steps
	length time.Duration
}

// stepsOf takes one of StepNames, or "" for the shortest that fits a chart and is no shorter than least.
func stepsOf(selection requestlog.Selection, name string, least time.Duration) (steps, error) {
	zone := selection.Timeline.Zone
	from, to := time.Unix(0, selection.Span.From).In(zone), time.Unix(0, selection.Span.To).In(zone)
	length := lengthOf(name)
	if i := slices.IndexFunc(StepNames, func(name string) bool {
		return lengthOf(name) >= least && to.Sub(from) <= usualSteps*lengthOf(name)
	}); name == "" && i >= 0 {
		length = lengthOf(StepNames[i])
	}
	if to.Sub(from) > MaxSteps*length {
		return steps{}, requestlog.QueryError(fmt.Sprintf("the period has more than %d steps: ask for a shorter one, or a longer step", MaxSteps))
	}
	if length < least {
		return steps{}, requestlog.QueryError("past request_retention, the shortest step is 15m")
	}
	s := steps{costapi.Steps{Timezone: zone.String(), From: from, To: to, StepSeconds: int64(length / time.Second), Times: []time.Time{}}, length}
	last := time.Duration(-1)
	for at := from; at.Before(to); {
		_, offset := at.Zone()
		clock := time.Duration(at.UnixNano()) + time.Duration(offset)*time.Second
		// When the clocks go back, an hour comes twice and a day only grows longer.
		if len(s.Times) == 0 || clock/length > last || (length <= time.Hour && clock%length == 0) {
			s.Times, last = append(s.Times, at), clock/length
		}
		_, clocksSet := at.ZoneBounds()
		if at = at.Add(length - clock%length); !clocksSet.IsZero() && clocksSet.Before(at) {
			at = clocksSet
		}
	}
	return s, nil
}

// index returns the step that holds a time in Unix nanoseconds.
func (s steps) index(at int64) int {
	return max(0, sort.Search(len(s.Times), func(i int) bool { return s.Times[i].UnixNano() > at })-1)
}

func (s steps) end(i int) time.Time {
	if i+1 < len(s.Times) {
		return s.Times[i+1]
	}
	return s.To
}

// retained narrows a selection to the time whose single requests are kept, and says so if that is less.
func retained(ctx context.Context, log *requestlog.Log, selection requestlog.Selection) (kept requestlog.Selection, notes []string, err error) {
	layout, err := log.Layout(ctx)
	since := layout.Requests.Since
	if err != nil || since <= selection.Span.From {
		return selection, []string{}, err
	}
	selection.Span = requestlog.Span{From: since, To: max(since, selection.Span.To)}
	return selection, []string{fmt.Sprintf("Latency before %s is unknown: single requests are past request_retention.",
		time.Unix(0, since).In(selection.Timeline.Zone).Format("2006-01-02 15:04 MST"))}, nil
}

func sampleNotes(what string, sample costapi.Sample) []string {
	if sample.OneIn == 1 {
		return nil
	}
	return []string{fmt.Sprintf("%s from a sample of 1 in %d requests. A shorter period is read in full.", what, sample.OneIn)}
}
