//go:build integration

package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/why"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/standin/traffic"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestServersSayWhyAsTheEmbeddedStoreDoes(t *testing.T) {
	since := time.Date(2026, 3, 3, 14, 0, 0, 0, time.UTC)
	period := why.Period{From: since, To: since.Add(20 * time.Minute)}
	scenario := traffic.Scenario{Seed: 1, From: since.Add(-30 * time.Minute), To: period.To}
	for _, kind := range []traffic.Kind{traffic.LongPrompts, traffic.LoopingAgent} {
		scenario.Incidents = append(scenario.Incidents, traffic.Incident{Kind: kind, From: since, To: period.To})
	}
	selection := requestlog.Selection{Timeline: requestlog.Uniform(ledgertest.Config(t, traffic.Pools).Tariff)}
	var answers [2][]string
	for i, k := range []kind{embedded, onServers(t)} {
		books := ledgertest.On(k.open(t))
		require.NoError(t, books.Record(t.Context(), scenario.Sightings()))
		log, err := books.Log(t.Context())
		require.NoError(t, err)
		answer, err := why.Explain(t.Context(), log, why.Question{Period: period, Selection: selection, Currency: "EUR"})
		require.NoError(t, err)
		require.Equal(t, costapi.StandsOut, answer.Verdict)
		for _, f := range answer.Findings {
			answers[i] = append(answers[i], fmt.Sprint(f.Sentence, f.Filters))
		}

		var calls, oneIn int64
		sample := requestlog.ProfileQuery{Selection: selection, Slices: 4, Size: 400}
		sample.Span = requestlog.SpanOf(period.From, period.To)
		require.NoError(t, log.Profiles(t.Context(), sample, func(p *requestlog.Profile) { calls, oneIn = calls+p.Calls, p.OneIn }))
		require.Greater(t, oneIn, int64(1))
		answers[i] = append(answers[i], fmt.Sprint(calls, oneIn))
	}
	assert.Equal(t, answers[0], answers[1])
	assert.Contains(t, fmt.Sprint(answers[1]), traffic.LoopingSession)
}
