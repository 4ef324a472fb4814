package langfuseexporter

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
)

func costs(row langfusetest.Observation) map[string]string {
	text := make(map[string]string)
	for bucket, amount := range row.Cost {
		text[bucket] = amount.String()
	}
	return text
}

func assertAddsNothing(t *testing.T, row langfusetest.Observation) {
	t.Helper()
	assert.Empty(t, row.Usage, row.Name)
	assert.Empty(t, row.Cost, row.Name)
	assert.False(t, row.Tokenized, row.Name)
}

func TestEurosBecomeDollars(t *testing.T) {
	row := observe(t, call(1, 0).with(attrs{
		attr.CostState: "priced", attr.CostPool: "h100", attr.CostAmount: "10.00", attr.CostCurrency: "EUR", attr.CostUSDRate: "1.10",
		attr.CostInputUSD: "2.2", attr.CostCachedUSD: "0", attr.CostOutputUSD: "8.8", attr.CostTotalUSD: "11.00",
	}))[1]
	assert.Equal(t, map[string]string{"input": "2.2", "input_cached_tokens": "0", "output": "8.8", "total": "11"}, costs(row))
	assert.Subset(t, row.Metadata, map[string]string{
		"cost_state": "priced", "cost_pool": "h100", "cost_amount": "10.00", "cost_currency": "EUR", "cost_usd_rate": "1.10",
	})
}

func TestCost(t *testing.T) {
	for name, tt := range map[string]struct {
		attrs attrs
		want  string
	}{
		"external":        {attrs{attr.CostState: "external", attr.CostTotalUSD: "0.25"}, `{"total":0.25}`},
		"free":            {attrs{attr.CostState: "free", attr.CostTotalUSD: "0"}, `{"total":0}`},
		"twelve decimals": {attrs{attr.CostTotalUSD: "0.0000000000016"}, `{"total":0.000000000002}`},
		"unpriced":        {attrs{attr.CostState: "unpriced", "llm.cost.total": 0.0, costDetails: `{"total":0}`}, ""},
		"no dollar rate":  {attrs{attr.CostState: "priced", attr.CostAmount: "1", "gen_ai.usage.cost": 0.0}, ""},
		"not a number":    {attrs{attr.CostTotalUSD: "1}"}, ""},
		"negative":        {attrs{attr.CostTotalUSD: "-1"}, ""},
		"absurd":          {attrs{attr.CostTotalUSD: "1e2000000000"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			row := observe(t, call(1, 0).with(tt.attrs))[1]
			assert.Equal(t, tt.want, attr.Str(row.Attributes, costDetails))
			assert.Equal(t, tt.want == "", len(row.Cost) == 0)
		})
	}
}

func TestOnlyTheOwnerCounts(t *testing.T) {
	again := attrs{
		attr.InputTokens: 1000, attr.OutputTokens: 500, "gen_ai.usage.num_sequences": 1, "llm.token_count.prompt": 1000,
		usageDetails: `{"input":1000}`, costDetails: `{"total":1}`, "llm.cost.total": 1.0, "gen_ai.usage.cost": 1.0,
		"gen_ai.request.model": "gpt-4o", "llm.model_name": "gpt-4o", attr.Operation: "chat", inputMessages: "hello",
	}
	rows := observe(t,
		app(1, 0, again).with(attrs{attr.UsageOwner: false}),
		call(2, 1).with(attrs{attr.CostTotalUSD: "0.00077"}),
		part(attr.RoleEngine, 3, 2, again).with(attrs{attr.UsageOwner: false, attr.CostTotalUSD: "1"}),
		part(attr.RoleRaw, 4, 2, again),
		part(attr.RoleGateway, 5, 2, again))

	assert.Equal(t, "GENERATION", rows[2].Type)
	assert.Equal(t, "acme/m", rows[2].Model)
	assert.EqualValues(t, 1500, rows[2].Usage["total"])
	assert.Equal(t, map[string]string{"total": "0.00077"}, costs(rows[2]))
	for _, id := range []uint64{1, 3, 4, 5} {
		assertAddsNothing(t, rows[id])
		assert.Equal(t, "SPAN", rows[id].Type)
		assert.Subset(t, rows[id].Metadata, map[string]string{"model": "gpt-4o", "reported_output_tokens": "500"})
	}
}

func TestBucketsDoNotOverlap(t *testing.T) {
	rows := observe(t,
		call(1, 0).with(attrs{attr.CachedTokens: 400, attr.OutputTokens: 1970, attr.ReasoningTokens: 956}),
		call(2, 0).with(attrs{attr.CachedTokens: 4000, attr.ReasoningTokens: 4000}))
	assert.Equal(t, map[string]int64{
		"input": 600, "input_cached_tokens": 400, "output": 1014, "output_reasoning_tokens": 956, "total": 2970,
	}, rows[1].Usage)
	assert.EqualValues(t, 1000, rows[2].InputTokens())
	assert.EqualValues(t, 500, rows[2].OutputTokens())
}

func TestEngineSpanCanOwnTheUsage(t *testing.T) {
	rows := observe(t,
		call(1, 0).with(attrs{attr.UsageOwner: false, inputMessages: "hello"}),
		part(attr.RoleEngine, 2, 1, attrs{attr.UsageOwner: true, attr.InputTokens: 7, attr.OutputTokens: 3}))
	assertAddsNothing(t, rows[1])
	assert.Equal(t, "GENERATION", rows[2].Type)
	assert.EqualValues(t, 10, rows[2].Usage["total"])
}

func TestCallOwnsTheUsageWithoutTheCorrelator(t *testing.T) {
	plain := attrs{attr.UsageOwner: nil, attr.CallStatus: nil, attr.UsageSource: nil}
	rows := observe(t,
		call(1, 0).with(plain).with(attrs{attr.Operation: "embeddings", attr.FirstChunkTime: 0.25}),
		part(attr.RoleEngine, 2, 1, attrs{attr.InputTokens: 1000}),
		call(3, 0).with(plain).with(attrs{attr.GatewayCacheHit: true}))
	assert.Equal(t, "EMBEDDING", rows[1].Type)
	assert.EqualValues(t, 1500, rows[1].Usage["total"])
	assert.Equal(t, epoch.Add(250*time.Millisecond), rows[1].CompletionStart)
	assertAddsNothing(t, rows[2])
	assert.Zero(t, rows[3].Usage["total"])
}

func TestUnknownUsageIsNeitherZeroNorGuessed(t *testing.T) {
	missing := attrs{attr.UsageSource: "missing", attr.InputTokens: 0, attr.OutputTokens: 0}
	rows := observe(t,
		call(1, 0).with(missing),
		call(2, 0).with(missing).with(attrs{inputMessages: "hello"}),
		call(3, 0).with(attrs{attr.InputTokens: -1}))
	for _, row := range rows {
		assertAddsNothing(t, row)
	}
	assert.Equal(t, "acme/m", rows[1].Model)
	assert.Equal(t, "acme/m", rows[2].Metadata["model"])
}

func TestLevels(t *testing.T) {
	retried := call(2, 0).with(attrs{attr.CallRetried: true})
	retried.failed = true
	rows := observe(t,
		call(1, 0).with(attrs{
			attr.CallStatus: "failed", attr.CallRetried: true, attr.ErrorMessage: "out of memory",
			attr.InputTokens: nil, attr.OutputTokens: nil, inputMessages: "hello",
		}),
		retried, call(3, 0))
	failed := rows[1]
	assert.Equal(t, []string{"GENERATION", "ERROR", "out of memory", "acme/m"}, []string{failed.Type, failed.Level, failed.StatusMessage, failed.Model})
	assert.Contains(t, failed.Usage, "total")
	assert.Zero(t, failed.Usage["total"])
	assert.Equal(t, map[string]string{"total": "0"}, costs(failed))
	assert.Equal(t, "WARNING", rows[2].Level)
	assert.Equal(t, "DEFAULT", rows[3].Level)
}

func TestFactsAreFilterable(t *testing.T) {
	firstToken := epoch.Add(300 * time.Millisecond)
	rows := observe(t,
		call(1, 0).with(attrs{
			attr.CallFirstTokenAt: firstToken.UnixNano(), attr.CallQueue: 0.1, attr.CallPrefill: 0.2, attr.CallDecode: 0.7,
			attr.SamplingReason: "queue", attr.TracePartial: true, attr.KeyAlias: "ci",
			attr.LiteLLMTraceID: "lt", attr.CallID: "c", attr.ResponseID: "r",
		}),
		part(attr.RoleEngine, 2, 1, attrs{attr.MatchRule: "response_id", attr.OriginalTraceID: "ab", attr.QueueTime: 0.1}))
	assert.Equal(t, firstToken, rows[1].CompletionStart)
	assert.Subset(t, rows[1].Metadata, map[string]string{
		"queue_seconds": "0.1", "prefill_seconds": "0.2", "decode_seconds": "0.7", "sampling_reason": "queue", "trace_partial": "true",
		"key_alias": "ci", "litellm_trace_id": "lt", "call_id": "c", "response_id": "r",
	})
	assert.Equal(t, map[string]string{"match_rule": "response_id", "queue_seconds": "0.1"}, rows[2].Metadata)
	assert.Equal(t, "ab", attr.Str(rows[2].Attributes, attr.OriginalTraceID))
}

func TestChildCarriesTheRootsLabels(t *testing.T) {
	rows := observe(t,
		call(2, 1).with(attrs{attr.KeyOwner: "service-account"}),
		app(1, 0, attrs{
			attr.TraceName: "checkout", traceMetadata + "team": "search", traceMetadataObject: `{"tier":"gold","seats":3}`,
			"langfuse.user.id": "ada", "gen_ai.conversation.id": "s1", "langfuse.tags": "a, b",
		}),
		call(3, 1).with(attrs{attr.EndUser: "bob", attr.Tags: []any{"c"}}))
	child := rows[2]
	assert.Equal(t, []string{"checkout", "ada", "s1"}, []string{child.TraceName, child.User, child.Session})
	assert.Equal(t, []string{"a", "b"}, child.Tags)
	assert.Subset(t, child.Metadata, map[string]string{"team": "search", "tier": "gold", "seats": "3"})
	assert.Equal(t, "bob", rows[3].User)
	assert.Equal(t, []string{"c"}, rows[3].Tags)
}

func TestEverySpanCarriesTheCallsLabels(t *testing.T) {
	for _, row := range observe(t,
		part(attr.RoleEngine, 3, 2, nil),
		call(2, 1).with(attrs{attr.Team: "t1", attr.TeamAlias: "Search", attr.KeyOwner: "ada", attr.Session: "s1", attr.Tags: []any{"a"}}),
		app(1, 0, nil),
	) {
		assert.Equal(t, []string{"app", "ada", "s1"}, []string{row.TraceName, row.User, row.Session})
		assert.Equal(t, []string{"a"}, row.Tags)
		assert.Subset(t, row.Metadata, map[string]string{"team": "t1", "team_alias": "Search"})
	}
}

func TestStragglerDoesNotRenameItsTrace(t *testing.T) {
	assert.Empty(t, observe(t, part(attr.RoleNote, 2, 1, attrs{attr.TraceContinued: true}))[2].TraceName)
	assert.Empty(t, observe(t, call(2, 1).with(attrs{attr.TraceFollows: true}))[2].TraceName)
	assert.Empty(t, observe(t, call(2, 0).with(attrs{attr.TraceFollows: true, attr.KeyOwner: "ada"}))[2].User)
}

func TestLoopOfParents(t *testing.T) {
	rows := observe(t, app(1, 2, nil), app(2, 1, nil), call(3, 1).with(attrs{attr.Team: "a"}), call(4, 1).with(attrs{attr.Team: "b"}))
	assert.Equal(t, "a", rows[1].Metadata["team"])
}

func TestApplicationsSpansAreLeftAlone(t *testing.T) {
	own := attrs{attr.Operation: "chat", "gen_ai.request.model": "gpt-4o", attr.InputTokens: int64(5), "gen_ai.usage.cost": 0.5}
	rows := observe(t, app(1, 0, own), app(2, 1, attrs{attr.UsageOwner: false, "openinference.span.kind": "AGENT"}))
	own[attr.TraceName] = "app"
	assert.Equal(t, own, rows[1].Attributes.AsRaw())
	assert.Equal(t, "AGENT", rows[2].Type)
}

func TestContentShowsOnce(t *testing.T) {
	for name, s := range map[string]span{
		"messages":         call(1, 0).with(attrs{inputMessages: "QUESTION", outputMessages: "ANSWER"}),
		"mixed sources":    call(1, 0).with(attrs{observationInput: "QUESTION", inputMessages: "QUESTION", outputMessages: "ANSWER"}),
		"with a tool call": call(1, 0).with(attrs{inputMessages: "QUESTION", outputMessages: "ANSWER", "gen_ai.completion.0.function_call.name": "f"}),
		"raw":              part(attr.RoleRaw, 1, 0, attrs{inputMessages: "QUESTION", "llm.hosted_vllm.choices": "ANSWER"}),
	} {
		t.Run(name, func(t *testing.T) {
			server := newLangfuse(t, mainKeys)
			r := start(t, quickConfig(server.URL))
			r.send(s)
			row, raw := r.requireDelivered(server, 1)[1], string(server.Raw())
			assert.Equal(t, []string{"QUESTION", "ANSWER"}, []string{row.Input, row.Output})
			assert.Equal(t, []int{1, 1}, []int{strings.Count(raw, "QUESTION"), strings.Count(raw, "ANSWER")})
		})
	}
}

func TestRecordedTrafficShowsContentAndCountsOnlyCalls(t *testing.T) {
	for _, name := range []string{recordings.OTel, "litellm-1.82.6-langfuse_otel"} {
		t.Run(name, func(t *testing.T) {
			server := newLangfuse(t, mainKeys)
			r := start(t, quickConfig(server.URL))
			chain := func(factory processor.Factory, config component.Config, next consumer.Traces) consumer.Traces {
				p, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), config, next)
				require.NoError(t, err)
				return p
			}
			normalize := normalizeprocessor.NewFactory()
			pipeline := chain(normalize, normalize.CreateDefaultConfig(),
				chain(redactprocessor.NewFactory(), &redactprocessor.Config{Content: redactprocessor.ContentKeep}, r))
			recording, err := recordings.Load(name)
			require.NoError(t, err)
			sent := 0
			for _, b := range recording.Batches {
				sent += b.Traces.SpanCount()
				require.NoError(t, pipeline.ConsumeTraces(t.Context(), b.Traces))
			}

			var output int64
			for _, row := range r.requireDelivered(server, sent) {
				output += row.OutputTokens()
				if role := attr.Role(attr.Str(row.Attributes, attr.SpanRole)); role != attr.RoleCall {
					assertAddsNothing(t, row)
				} else if text := firstText(row.Attributes, observationInput, inputMessages); text != "" {
					assert.Contains(t, row.Input, text)
				}
			}
			assert.Positive(t, output)
		})
	}
}
