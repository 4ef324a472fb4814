package explore

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestStepsFollowTheLocalClock(t *testing.T) {
	for _, c := range []struct{ zone, from, step, want string }{
		{"Europe/Madrid", "2026-10-24T10:00:00Z", "1d", "[12h0m0s 25h0m0s 24h0m0s]"},
		{"Europe/Madrid", "2026-03-28T23:00:00Z", "3h", "[2h0m0s 3h0m0s 3h0m0s]"},
		{"Europe/Madrid", "2026-10-25T00:00:00Z", "1h", "[1h0m0s 1h0m0s 1h0m0s]"},
		{"America/Havana", "2026-03-07T05:00:00Z", "1d", "[24h0m0s 23h0m0s 24h0m0s]"}, // no midnight
		{"America/Havana", "2026-10-31T04:00:00Z", "1d", "[24h0m0s 25h0m0s 24h0m0s]"}, // two of them
		{"Asia/Kathmandu", "2026-10-01T00:00:00Z", "1h", "[15m0s 1h0m0s 1h0m0s]"},
	} {
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		from, err := time.Parse(time.RFC3339, c.from)
		require.NoError(t, err)
		s, err := stepsOf(requestlog.Selection{Span: requestlog.SpanOf(from, from.Add(5*day)), Timeline: requestlog.Timeline{Zone: zone}}, c.step, 0)
		require.NoError(t, err)
		assert.Equal(t, c.want, fmt.Sprint([]time.Duration{s.end(0).Sub(s.Times[0]), s.end(1).Sub(s.Times[1]), s.end(2).Sub(s.Times[2])}), c)
	}
}

func TestTheStepFitsThePeriod(t *testing.T) {
	for period, want := range map[time.Duration]time.Duration{time.Hour: time.Minute, day: 15 * time.Minute, 7 * day: time.Hour, 31 * day: 6 * time.Hour, 366 * day: day} {
		s, err := stepsOf(requestlog.Selection{Span: requestlog.Span{To: int64(period)}, Timeline: requestlog.Timeline{Zone: time.UTC}}, "", 0)
		require.NoError(t, err)
		assert.Equal(t, want, s.length, period)
	}
}

func TestPhasesBlameTheGatewayOnlyForWhatIsKnownToBeItsOwn(t *testing.T) {
	const second = int64(time.Second)
	for want, change := range map[string]func(*match.Request){
		// failed attempts, gateway, first token
		"- 6 7":   func(*match.Request) {},
		"5 1 7":   func(r *match.Request) { r.Retried = true },
		"- 6 2":   func(r *match.Request) { r.FirstTokenAt += 60 * second },
		"6 - 8":   func(r *match.Request) { r.Retried, r.FirstTokenAt = true, r.FirstTokenAt-60*second },
		"- - 2":   func(r *match.Request) { r.End = r.Start + second }, // the caller gave up, and the engine did not
		"- 0.5 2": func(r *match.Request) { r.Sequences, r.Work.EngineMicros = 3, 8_500_000 },
		"- - -":   func(r *match.Request) { r.Retried, r.Sequences, r.Timings = true, 0, sighting.Timings{} },
	} {
		r := &match.Request{
			ID: sighting.ID{Start: 100 * second, End: 110 * second}, Gateway: true, Sequences: 1, FirstTokenAt: 107 * second,
			Timings: sighting.Timings{Queue: time.Second, Prefill: time.Second, FirstToken: 2 * time.Second, Decode: 2 * time.Second},
		}
		change(r)
		show := func(seconds *float64) string {
			if seconds == nil {
				return "-"
			}
			return fmt.Sprint(*seconds)
		}
		p := PhasesOf(r)
		assert.Equal(t, want, show(p.FailedAttempts)+" "+show(p.Gateway)+" "+show(p.FirstToken))
	}
}
