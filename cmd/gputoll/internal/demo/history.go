package demo

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// workload is one sample team's use of one model.
type workload struct {
	team, alias, model string
	// input and output are the tokens of its busiest hour, and cached is a share of the input.
	input, output, cached float64
	// peak is its busiest hour of the day. night and weekend are what remains of the load then.
	peak, night, weekend float64
	// growth is the load at the end of the history, over that at its start.
	growth float64
}

const (
	largeModel = "acme/chat-large"
	smallModel = "acme/chat-small"
)

var workloads = []workload{
	{"sample-assistant", "Customer assistant", largeModel, 7e6, 1.5e6, 0.45, 14, 0.25, 0.6, 1.1},
	{"sample-coding", "Coding agents", largeModel, 12e6, 0.9e6, 0.7, 12, 0.1, 0.2, 1.9},
	{"sample-documents", "Document intake", largeModel, 4.5e6, 0.35e6, 0.05, 2, 0.15, 0.75, 1},
	{"sample-research", "Research", largeModel, 1.6e6, 0.8e6, 0.1, 16, 0.2, 0.3, 0.8},
	{"sample-marketing", "Marketing", largeModel, 0.5e6, 0.5e6, 0.1, 11, 0.05, 0.1, 1.2},
	{"sample-moderation", "Moderation", smallModel, 6.5e6, 0.45e6, 0.3, 19, 0.4, 1, 1.1},
	{"sample-legal", "Legal", smallModel, 2e6, 0.4e6, 0.1, 10, 0.05, 0.05, 1},
}

// historyStart is the first of last month, so that there is a whole month to show on any day.
func historyStart(now time.Time) time.Time {
	year, month, _ := now.UTC().Date()
	return time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC)
}

// load is the share of the busiest hour's tokens at a time. progress runs from 0 to 1 over the history.
func (w workload) load(at time.Time, progress float64) float64 {
	daylight := (1 + math.Cos(2*math.Pi*(float64(at.Hour())-w.peak)/24)) / 2
	load := (w.night + (1-w.night)*daylight) * (1 + (w.growth-1)*progress) / max(w.growth, 1)
	if day := at.Weekday(); day == time.Saturday || day == time.Sunday {
		load *= w.weekend
	}
	return load
}

// history makes up the traffic until now. One oversized call stands for a
// team's hour: calls of a real size would number millions and take minutes.
func history(now time.Time) []*sighting.Sighting {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the sample is meant to repeat
	start := historyStart(now)
	mood := make([]float64, len(workloads))
	var calls []*sighting.Sighting
	for at := start.Add(time.Minute); at.Before(now); at = at.Add(time.Hour) {
		for i, w := range workloads {
			if at.Hour() == 0 {
				mood[i] = 0.8 + 0.4*random.Float64()
			}
			load := w.load(at, float64(at.Sub(start))/float64(now.Sub(start))) * mood[i] * (0.9 + 0.2*random.Float64())
			calls = append(calls, w.call(uint64(len(calls)+1), at, load))
		}
	}
	return calls
}

func (w workload) call(n uint64, end time.Time, load float64) *sighting.Sighting {
	call := &sighting.Sighting{
		ID:   sighting.ID{Start: end.Add(-30 * time.Second).UnixNano(), End: end.UnixNano()},
		Role: attr.RoleCall, Source: sighting.SourceOTel, ResponseID: fmt.Sprintf("chatcmpl-sample%d", n), Model: w.model,
		Caller: sighting.Caller{Team: w.team, TeamAlias: w.alias},
		Tokens: sighting.Tokens{Input: int64(w.input * load), Cached: int64(w.input * w.cached * load), Output: int64(w.output * load)},
	}
	binary.BigEndian.PutUint64(call.Trace[8:], n)
	binary.BigEndian.PutUint64(call.Span[:], n)
	return call
}

// AddHistory posts the sample history as a collector would, and returns once the page can show it.
func (s *Session) AddHistory(ctx context.Context) error {
	batch := sighting.EncodeBatch(history(s.started))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Client.URL+sighting.Route, bytes.NewReader(batch))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", sighting.ContentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the cost service answered the sample history with %s", response.Status)
	}
	_, err = s.Client.Usage(ctx, "", "", "team") // reading settles the ledger
	return err
}
