package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// played is a recording moved to an hour of its own, with what its raw spans say.
type played struct {
	*recordings.Recording
	from, to time.Time
	shift    time.Duration
	// engineSpans maps span ids to the engine's request id.
	engineSpans   map[string]string
	input, output int64
	// gatewayText is all that the gateway's spans hold.
	gatewayText string
}

// loadAll puts each recording in an hour of its own before a time.
func loadAll(t *testing.T, before time.Time) []*played {
	t.Helper()
	var all []*played
	for i, name := range recordings.Names() {
		recording, err := recordings.Load(name)
		require.NoError(t, err)
		from := before.Add(-time.Duration(i+2) * time.Hour).Truncate(time.Hour)
		p := &played{Recording: recording, from: from, to: from.Add(time.Hour), engineSpans: map[string]string{}}
		p.shift = from.Add(14 * time.Minute).Sub(recording.Batches[0].Arrived) // across a quarter of an hour
		var gatewayText strings.Builder
		for _, batch := range recording.Batches {
			replay.Shift(batch.Traces, p.shift)
			for _, span := range attr.Spans(batch.Traces) {
				if span.Name() != "llm_request" {
					for key, value := range span.Attributes().All() {
						if key != "previous_models" {
							gatewayText.WriteString(value.AsString())
						}
					}
					continue
				}
				p.engineSpans[span.SpanID().String()] = attr.Str(span.Attributes(), "gen_ai.request.id")
				p.input += attr.Int(span.Attributes(), "gen_ai.usage.prompt_tokens")
				p.output += attr.Int(span.Attributes(), "gen_ai.usage.completion_tokens")
			}
		}
		p.gatewayText = gatewayText.String()
		all = append(all, p)
	}
	return all
}

func TestEveryRecording(t *testing.T) {
	for _, split := range []bool{false, true} {
		for _, protocol := range []string{"http", "grpc"} {
			t.Run(fmt.Sprintf("split=%v/%s", split, protocol), func(t *testing.T) {
				t.Parallel()
				all := loadAll(t, time.Now())
				s := newStack(t, setup{split: split})
				client := s.grpcClient(t)
				var disk []byte
				for _, p := range all {
					// Every batch goes twice, as from a sender that missed the answer.
					for _, batch := range slices.Concat(p.Batches, p.Batches) {
						switch {
						case protocol == "grpc":
							_, err := client.Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(batch.Traces))
							require.NoError(t, err)
						case batch.Path == langfusetest.TracesPath:
							s.sendHTTP(t, batch.Path, batch.Traces)
						default:
							s.send(t, batch.Traces)
						}
					}
					disk = append(disk, s.disk(t)...) // while the spans are held
				}
				s.drain(t)

				observations, linked := s.langfuse.Observations(), 0
				for _, p := range all {
					own := slices.DeleteFunc(slices.Clone(observations), func(o langfusetest.Observation) bool {
						return o.Start.Before(p.from) || !o.Start.Before(p.to)
					})
					linked += checkTraces(t, p, own)
					checkLedger(t, s, p, own)
				}
				t.Logf("%d engine spans are under their call", linked)

				disk = append(disk, s.disk(t)...)
				require.True(t, bytes.Contains(disk, []byte("team-search")), "the search must be able to see spans on disk")
				for _, canary := range slices.Concat(recordings.Canaries, recordings.Secrets) {
					assert.False(t, bytes.Contains(s.langfuse.Raw(), []byte(canary)), "%s reached Langfuse", canary)
					assert.False(t, bytes.Contains(disk, []byte(canary)), "%s reached the disk", canary)
				}
				m := s.metrics(t)
				assert.InDelta(t, m.sum("otelcol_llm_correlate_received_spans"), m.sum("otelcol_llm_correlate_spans"), 0)
				assert.InDelta(t, len(observations), m.sum("otelcol_llm_correlate_spans", "released"), 0)
			})
		}
	}
}

// baseID takes vLLM's choice prefix and prompt suffix off an id.
func baseID(id string) string {
	if id[1] == '_' {
		id = id[2:]
	}
	if !strings.HasPrefix(id, "chatcmpl-") && !strings.HasPrefix(id, "resp_") {
		id = id[:strings.LastIndex(id, "-")]
	}
	return id
}

// truthOf returns the requests that an engine served under an id, with the model that served them.
func (p *played) truthOf(engineID string) (requests []recordings.Request, model string) {
	for _, request := range p.Truth {
		for _, served := range request.EngineRequests {
			if served.ID == engineID {
				requests, model = append(requests, request), served.Model
			}
		}
	}
	return requests, model
}

func checkTraces(t *testing.T, p *played, observations []langfusetest.Observation) (linked int) {
	t.Helper()
	byID := make(map[string]langfusetest.Observation)
	var input, output int64
	for _, o := range observations {
		assert.NotContains(t, byID, o.ID, "%s: a span was exported twice", p.Name)
		byID[o.ID] = o
		input, output = input+o.InputTokens(), output+o.OutputTokens()
	}
	assert.Equal(t, p.output, output, "%s: output tokens in Langfuse", p.Name)
	assert.Equal(t, p.input, input, "%s: input tokens in Langfuse", p.Name)

	for spanID, engineID := range p.engineSpans {
		engine, exported := byID[spanID]
		require.True(t, exported, "%s: engine span %s is missing", p.Name, engineID)
		if !strings.Contains(p.gatewayText, baseID(engineID)) {
			continue
		}
		call := byID[engine.ParentID]
		truths, model := p.truthOf(engineID)
		where := fmt.Sprintf("%s: %s", p.Name, truths[0].Scenario)
		assert.Equal(t, call.TraceID, engine.TraceID, where)
		assert.Equal(t, model, call.Model, where)
		assert.WithinDuration(t, engine.End, call.End, 50*time.Millisecond, where)
		assert.True(t, slices.ContainsFunc(truths, func(truth recordings.Request) bool {
			return call.OutputTokens() == truth.OutputTokens && call.InputTokens() == truth.InputTokens &&
				attr.Str(call.Attributes, attr.Team) == truth.Team && (truth.TraceParent == "" || strings.Contains(truth.TraceParent, call.TraceID))
		}), "%s: the engine span is under the wrong call", where)
		linked++
	}
	return linked
}

func checkLedger(t *testing.T, s *stack, p *played, observations []langfusetest.Observation) {
	t.Helper()
	usage, err := s.client.Usage(t.Context(), p.from.Format(time.RFC3339), p.to.Format(time.RFC3339), "team")
	require.NoError(t, err)
	var input, output int64
	var cost, langfuseCost decimal.Decimal
	for _, row := range usage.Rows {
		input, output, cost = input+row.InputTokens, output+row.OutputTokens, cost.Add(row.Cost)
	}
	assert.Equal(t, p.input, input, "%s: input tokens in the ledger", p.Name)
	assert.Equal(t, p.output, output, "%s: output tokens in the ledger", p.Name)
	for _, o := range observations {
		langfuseCost = langfuseCost.Add(o.Cost["total"])
	}
	assert.Equal(t, cost.Mul(decimal.RequireFromString("1.10")).String(), langfuseCost.String(), "%s: cost in Langfuse", p.Name)

	for _, engineID := range p.engineSpans {
		if !strings.Contains(p.gatewayText, baseID(engineID)) {
			continue
		}
		truths, model := p.truthOf(engineID)
		found, err := s.client.Find(t.Context(), engineID)
		require.NoError(t, err)
		served := 0
		for _, request := range found.Requests {
			if request.Engine != "" {
				served++
				assert.Equal(t, truths[0].Team, request.Team, "%s: %s", p.Name, truths[0].Scenario)
				assert.Equal(t, truths[0].User, request.User, "%s: %s", p.Name, truths[0].Scenario)
				assert.Equal(t, model, request.Model, "%s: %s", p.Name, truths[0].Scenario)
			}
		}
		assert.Len(t, truths, served, "%s: %s", p.Name, truths[0].Scenario)
	}
}
