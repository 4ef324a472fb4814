package api_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/fleet"
)

func TestRatesGiveTheMethodAndTheFitsOfTheTimeAskedFor(t *testing.T) {
	tariff := ledgertest.Config(t, ledgertest.Pool+`
  - {name: timed, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, input_tokens_per_second: 1}
  - {name: fitted, from: 2026-01-01, gpus: 2, cost_per_gpu_hour: 1.80, utilization: 0.5}`).Tariff
	first, second := ledgertest.At(t, "2026-10-01T00:00:00Z"), ledgertest.At(t, "2026-10-02T00:00:00Z")
	rates := api.RatesAt(tariff, first).Rates
	assert.Equal(t, []string{"set", "throughput", "still measuring"}, []string{rates[0].Method, rates[1].Method, rates[2].Method})
	data, err := json.Marshal(rates[2])
	require.NoError(t, err)
	assert.Contains(t, string(data), `"per_million":null,"per_gpu_hour":"3.6"`)

	perToken := gputime.Vector{Input: 50e6, Output: 400e6}
	tariff = tariff.WithFits(func(*pricing.Pool) []*gputime.Fit {
		return []*gputime.Fit{{
			From: first, Models: []string{"m"}, Method: gputime.StepTime, Picoseconds: perToken, Averages: perToken, Final: true,
			Requests: 900, Example: gputime.Plain(sighting.Tokens{Input: 1000, Output: 100}), Notes: []string{"A remark."},
			Steps: &gputime.Steps{Fixed: 0.0145, MaxNumSeqs: gputime.Limit{Value: 256, Source: gputime.Assumed}, Error: 0.042, HeldOut: 180},
		}, {From: second, Models: []string{"m"}, Method: gputime.ByCallSeconds, Picoseconds: gputime.Vector{Call: 1e6}}}
	})
	then := api.RatesAt(tariff, first).Rates[2]
	assert.Equal(t, "measured 0.100000 0.800000", then.Method+" "+then.PerMillion.Input+" "+*then.PerMillion.Output)
	assert.Len(t, then.Fits, 1)
	for _, part := range []string{
		"1.8 / utilization 0.5 = 3.6", "2026-10-01, from 900 requests, is final", "one engine step = 0.0145 s", "max_num_seqs 256 (assumed)",
		"180 held-out requests: 4.2%", "note: A remark.", "1000 × 0.00005 s per fresh input token = 0.050000 s",
		"0.090000 s × 2 GPUs = 0.180000 GPU seconds, / 3600 × 3.6 = 0.00018000",
	} {
		assert.Contains(t, strings.Join(then.Arithmetic, "\n"), part)
	}
	later := api.RatesAt(tariff, second).Rates[2]
	assert.Equal(t, "call_seconds", later.Method)
	assert.Zero(t, later.PerMillion, "a model without tokens has no price for them")
}

func TestCSVGainsItsLastTwoColumnsOnlyWithAMeasuredPool(t *testing.T) {
	r := newRig(t)
	before := map[string][]string{"requests?": r.csv(t, "requests?")[0], "usage?": r.csv(t, "usage?")[0]}
	r.serve(t, "pools: [{name: main, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1}]\n", &http.Server{})
	for route, header := range before {
		records := r.csv(t, route)
		assert.Equal(t, append(header, "gpu_seconds", "unpriced_cause"), records[0])
		assert.True(t, slices.ContainsFunc(records, func(record []string) bool { return record[len(record)-1] == "still measuring" }), route)
	}
}

func TestSuggestionsShowThatMeasuringMovesCostToLongContexts(t *testing.T) {
	r := newRig(t)
	r.serve(t, "pools: [{name: flat, from: 2020-01-01, gpus: 8, cost_per_gpu_hour: 2, models: [big], price_per_million: {input: 0.2, output: 1}}]\n", &http.Server{})
	profile := fleet.Mixed70B()
	profile.Seconds = 240
	requests, start := profile.Simulate(1), time.Now().Add(-time.Hour)
	at := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	var sightings []*sighting.Sighting
	for _, request := range requests {
		call := ledgertest.Call(request.Team, start.Add(at(request.End)))
		call.Model, call.Start = "big", start.Add(at(request.Arrival)).UnixNano()
		call.Tokens = sighting.Tokens{Input: int64(request.Input), Cached: int64(request.Cached), Output: int64(request.Output)}
		engine := ledgertest.Engine(call)
		engine.Replica, engine.Timings = strconv.Itoa(request.Replica), sighting.Timings{
			Queue: at(request.Scheduled - request.Arrival), FirstToken: at(request.FirstToken - request.Arrival),
			Prefill: at(request.FirstToken - request.Scheduled), Decode: at(request.End - request.FirstToken),
		}
		sightings = append(sightings, call, engine)
	}
	require.NoError(t, r.ledger.Record(t.Context(), sightings))

	answer, err := r.client.Suggestions(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, answer.IfMeasured, 1)
	assert.Equal(t, []string{"measured"}, answer.IfMeasured[0].Methods)
	now, measured := make(map[string]float64), make(map[string]float64)
	var charged decimal.Decimal
	for _, team := range answer.IfMeasured[0].Teams {
		now[team.Team], measured[team.Team], charged = team.Now.Share.InexactFloat64(), team.Measured.Share.InexactFloat64(), charged.Add(team.Now.Amount)
	}
	assert.Equal(t, answer.Pools[0].Charged.String(), charged.StringFixed(2))
	assert.Greater(t, measured["agents"], 1.3*now["agents"], "their cached contexts are nearly free at flat rates")
	assert.InDelta(t, 1, measured["agents"]+measured["chat"]+measured["completion"]+measured["documents"]+measured["reasoning"], 1e-5)
}
