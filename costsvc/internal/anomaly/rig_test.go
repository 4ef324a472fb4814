package anomaly_test

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/anomaly"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const day = 24 * time.Hour

// monday is a midnight.
var monday = time.Date(2026, 10, 5, 0, 0, 0, 0, time.UTC)

// rig is a real ledger to which sightings come as they end, on fake time.
type rig struct {
	t       *testing.T
	config  *config.Config
	ledger  *ledger.Ledger
	waiting []*sighting.Sighting
	// pools is what a scrape would show now.
	pools func() []coverage.PoolState
}

func withRig(t *testing.T, configuration string, sightings []*sighting.Sighting, test func(*rig)) {
	slices.SortFunc(sightings, func(a, b *sighting.Sighting) int { return cmp.Compare(a.End, b.End) })
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, config: ledgertest.Config(t, configuration), waiting: sightings, pools: func() []coverage.PoolState { return nil }}
		r.ledger, _ = ledgertest.Open(t, t.TempDir())
		test(r)
	})
}

func (r *rig) advance(to time.Time) {
	time.Sleep(time.Until(to))
	n, _ := slices.BinarySearchFunc(r.waiting, to.UnixNano(), func(s *sighting.Sighting, at int64) int { return cmp.Compare(s.End, at) })
	for batch := range slices.Chunk(r.waiting[:n], 20_000) {
		require.NoError(r.t, r.ledger.Record(r.t.Context(), batch))
		require.NoError(r.t, r.ledger.Settle(r.t.Context()))
	}
	r.waiting = r.waiting[n:]
}

// episode is an alert that fired, as it was then.
type episode struct {
	alert.Alert
	fired, resolved time.Time
	times           int
}

// watch runs the three checks with the configured settings, one evaluation a step. It names an alert by its name and its labels' values.
func (r *rig) watch(from, to time.Time, step time.Duration) map[string]*episode {
	r.advance(from)
	settings := r.config.Alerts
	traffic := anomaly.Traffic{Ledger: r.ledger, Tariff: r.config.Tariff, Interval: settings.Interval, Window: settings.Window}
	engine := alert.NewEngine(alert.Settings{Interval: step, For: settings.For, ExternalURL: "http://toll"}, slog.New(slog.DiscardHandler),
		traffic.Spend(settings.SpendFactor, settings.MinSpend), traffic.Slow(r.config.SamplingPolicy(), settings.MaxSlow), traffic.Silent(r.pools))
	ctx, stop := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { time.Sleep(time.Millisecond); engine.Run(ctx) })
	episodes := make(map[string]*episode)
	for now := from; now.Before(to); now = now.Add(step) {
		r.advance(now)
		time.Sleep(time.Second)
		firing := make(map[string]bool)
		for _, a := range engine.Alerts() {
			require.NotEqual(r.t, alert.CheckFailing, a.Name, a.Summary)
			if a.State != alert.Firing {
				continue
			}
			words := []string{string(a.Name)}
			for _, label := range a.Labels.List() {
				words = append(words, label.Value)
			}
			name := strings.Join(words, " ")
			if firing[name] = true; episodes[name] == nil {
				episodes[name] = &episode{Alert: a, fired: now, times: 1}
			} else if e := episodes[name]; !e.resolved.IsZero() {
				e.resolved, e.times = time.Time{}, e.times+1
			}
		}
		for name, e := range episodes {
			if !firing[name] && e.resolved.IsZero() {
				e.resolved = now
			}
		}
	}
	return episodes
}

func (r *rig) expect(episodes map[string]*episode, want ...string) {
	r.t.Helper()
	var got, summaries []string
	for name, e := range episodes {
		got, summaries = append(got, name), append(summaries, e.fired.String()+" "+e.Summary)
	}
	require.ElementsMatch(r.t, want, got, summaries)
}
