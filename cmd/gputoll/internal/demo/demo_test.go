package demo

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/standin/traffic"
)

func TestTheCompanyHasAWholeMonthAndItsIncidentsAtAnyTime(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][2]string{
		"2027-01-01T00:00:30Z":      {"2026-12-01", "2026-12-31"},
		"2027-03-01T09:00:00+14:00": {"2027-01-01", "2027-02-26"}, // still February in UTC, and a Sunday
		"2027-03-31T16:59:00Z":      {"2027-02-01", "2027-03-30"},
		"2027-03-31T23:30:00-11:00": {"2027-03-01", "2027-03-31"},
	} {
		now, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		_, err = configure(now, config.Listen{HTTP: "127.0.0.1:4380"})
		require.NoError(t, err, text)
		c := newCompany(now)
		assert.Equal(t, want, [2]string{c.scenario.From.Format(time.DateOnly), c.slowReplica.From.Format(time.DateOnly)}, text)
		var slowed, looped int
		for _, s := range c.take(now) {
			require.Less(t, s.End, now.UnixNano())
			if s.Replica == c.slowReplica.Culprit() && s.Start >= c.slowReplica.From.UnixNano() && s.End < c.slowReplica.To.UnixNano() {
				slowed++
			}
			if s.Caller.Session == traffic.LoopingSession {
				looped++
			}
		}
		assert.Greater(t, slowed, 15, text)
		assert.Greater(t, looped, 100, text)
		assert.Empty(t, c.take(now), "nothing is sent twice")
		assert.NotEmpty(t, c.take(now.Add(time.Minute)), "calls keep arriving")
	}
}

func TestTheDemoListensOnlyOnAKnownLoopbackPort(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:4380": true, "localhost:4380": true, "[::1]:4380": true, ":4380": false, "0.0.0.0:4380": false, "127.0.0.1:0": false, "4380": false,
	} {
		_, err := configure(time.Now(), config.Listen{HTTP: address})
		assert.Equal(t, allowed, err == nil, "%s: %v", address, err)
	}
}

func TestOTLPNeverTakesThePortChosenForThePage(t *testing.T) {
	const free, otherFree = "127.0.0.1:20000", "127.0.0.1:20002"
	for chosen, want := range map[string]config.Listen{
		"":                {HTTP: otherFree, OTLPHTTP: free},
		free:              {HTTP: free, OTLPHTTP: otherFree},
		otherFree:         {HTTP: otherFree, OTLPHTTP: free},
		"localhost:20000": {HTTP: "localhost:20000", OTLPHTTP: otherFree},
	} {
		assert.Equal(t, want, listeners(chosen, free, otherFree), chosen)
	}
}

// BenchmarkStart runs the served demo until it is ready.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		ctx, stop := context.WithCancel(b.Context())
		require.NoError(b, Run(ctx, Options{Company: true, Log: io.Discard}, func(s *Session) error {
			if _, err := s.Simulate(ctx); err != nil {
				return err
			}
			return s.Serve(func(Tour) { stop() })
		}))
		stop()
	}
}
