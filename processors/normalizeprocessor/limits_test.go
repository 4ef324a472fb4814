package normalizeprocessor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestWhatBreaksALimitIsRepairedAndCounted(t *testing.T) {
	foreign := spantest.Span{Scope: "app", Trace: 2, ID: 3}.With(attrs{"text": "größer", "list": []any{[]any{"two deep"}}})
	td := spantest.Traces(liteLLM(attrs{
		"gen_ai.response.id": "chatcmpl-a", "gen_ai.request.model": "chat", "llm.request.type": "acompletion", "gen_ai.usage.input_tokens": 7,
		"long": "x" + strings.Repeat("é", 600), "bytes": make([]byte, 1025), "bad\xffkey": "kept", "text": "a\xc3",
		"deep": map[string]any{"kept": "\xff", "inner": []any{1, []any{"third"}}},
	}), foreign)
	spantest.Spans(td)[0].SetName("call\xff")
	sink := new(consumertest.TracesSink)
	running := spantest.Start(t, NewFactory(), &Config{MaxAttributeBytes: 1024, MaxDepth: 2}, sink)
	require.NoError(t, running.ConsumeTraces(t.Context(), td))

	spans := spantest.Spans(sink.AllTraces()[0])
	assert.Equal(t, "call?", spans[0].Name())
	assert.Subset(t, spans[0].Attributes().AsRaw(), attrs{
		attr.SpanRole: "call", attr.InputTokens: int64(7),
		"long": "x" + strings.Repeat("é", 503) + cutMark, "bytes": append(make([]byte, 1008), cutMark...), "bad?key": "kept", "text": "a?",
		"deep": map[string]any{"kept": "?", "inner": []any{int64(1), nil}},
	})
	assert.Equal(t, spantest.Spans(spantest.Traces(foreign))[0].Attributes().AsRaw(), spans[1].Attributes().AsRaw())
	for reason, want := range map[string]int64{"too_long": 2, "too_deep": 1, "invalid_utf8": 4} {
		assert.Equal(t, want, running.Metric("llm_normalize_repairs", reason), reason)
	}
}

func TestGoodSpansAreNeitherWrittenNorCopied(t *testing.T) {
	td := spantest.Traces(liteLLM(v2Baggage).With(attrs{"nested": map[string]any{"list": []any{"é", []byte{0xff}}}}))
	td.MarkReadOnly() // a write would panic
	config := *NewFactory().CreateDefaultConfig().(*Config)
	assert.Zero(t, testing.AllocsPerRun(10, func() { enforceLimits(td, config) }))
}
