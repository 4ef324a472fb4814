package priceschedule

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/gputime"
	fake "github.com/gputoll/gputoll/internal/testutil/litellmtest"
)

func TestTheScheduleFollowsReloadsAndFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, inFile := fake.Served("chat", "m"), fake.Served("file", "m")
		inFile.InFile = true
		proxy := &fake.Proxy{Models: []*fake.Model{chat, inFile}}
		var log strings.Builder
		s := New(&http.Client{Transport: proxy}, slog.New(slog.NewTextHandler(&log, nil)), prometheus.NewRegistry())
		settings := Settings{Suggest: func(context.Context, time.Duration) ([]statement.Suggestion, error) {
			rate := statement.PoolRate{Charged: pricing.Rates{Input: decimal.NewFromInt(1)}, Real: &pricing.Rates{Input: decimal.NewFromInt(3)}}
			return []statement.Suggestion{{Pool: "main", Rates: []statement.PoolRate{rate}}}, nil
		}}
		var fits []*gputime.Fit
		follow := func() {
			settings.Tariff = settings.File.Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit { return fits })
			s.Follow(settings)
		}
		reload := func(key, prices string) {
			var err error
			settings.File, err = config.Parse([]byte(`{currency: USD, pools: [{name: main, from: 1990-01-01, gpus: 1, cost_per_gpu_hour: 3.6, utilization: 1}],
  litellm: {url: "http://127.0.0.1", key: ` + key + `, prices: {` + prices + `}}}`))
			require.NoError(t, err)
			follow()
		}
		measure := func(picoseconds int64) {
			fits = []*gputime.Fit{{Models: []string{"m"}, Replicas: 1, Averages: gputime.Vector{Input: picoseconds}}}
			follow()
		}
		expect := func(after time.Duration, lists, writes int, why string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			listed, patched := proxy.Calls()
			assert.Equal(t, []int{lists, writes}, []int{listed, len(patched)}, why)
		}

		reload(fake.Admin, "")
		go s.Run(t.Context())
		expect(24*time.Hour, 0, 0, "off by default")
		reload(fake.Admin, "interval: 1h")
		expect(10*time.Minute, 1, 0, "still measuring")
		measure(1e8)
		expect(time.Minute, 2, 1, "the first price does not wait for the interval")
		measure(1.01e8)
		expect(time.Hour, 1, 0, "within the tolerance")
		measure(2e8)
		expect(59*time.Minute, 0, 0, "new fits start no round")
		expect(time.Minute, 2, 1, "a new price")
		assert.InEpsilon(t, 2e-7, chat.Params["input_cost_per_token"], 1e-12)
		reload(fake.Admin, "interval: 1h, spread_idle: true")
		expect(0, 2, 1, "with idle cost")
		assert.InEpsilon(t, 6e-7, chat.Params["input_cost_per_token"], 1e-12)
		assert.InDelta(t, 3, value(t, s.writes), 0)
		assert.InDelta(t, 1, value(t, s.wrong), 0)
		assert.Equal(t, 1, strings.Count(log.String(), "YAML file"))

		reload(fake.Reader, "interval: 1h")
		expect(59*time.Minute, 1, 1, "a refused write waits for the interval")
		reload("sk-canary-wrong", "interval: 1h")
		expect(time.Minute, 0, 0, "a wrong key")
		assert.InDelta(t, 3, value(t, s.failures), 0)
		assert.Regexp(t, `(?s)ERROR.*model_name=chat.*403 Forbidden.*ERROR.*401 Unauthorized`, log.String())
		assert.NotContains(t, log.String(), "canary")
	})
}

func value(t *testing.T, metric prometheus.Metric) float64 {
	t.Helper()
	var sample dto.Metric
	require.NoError(t, metric.Write(&sample))
	return sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
}
