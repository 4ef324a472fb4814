package langfusetest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

type attrs = map[string]any

const (
	usageDetails = "langfuse.observation.usage_details"
	costDetails  = "langfuse.observation.cost_details"
)

func row(t *testing.T, a attrs) Observation {
	span := ptrace.NewSpan()
	span.SetName("root")
	require.NoError(t, span.Attributes().FromRaw(a))
	o := observe(span, pcommon.NewMap())
	o.derive(estimateTokens)
	return o
}

func TestUsage(t *testing.T) {
	for name, tt := range map[string]struct {
		attrs attrs
		want  string
	}{
		"a plain span counts too": {attrs{"langfuse.observation.type": "span", "llm.token_count.prompt": 5}, "map[input:5 total:5]"},
		"old names win":           {attrs{"gen_ai.usage.prompt_tokens": 5, "gen_ai.usage.input_tokens": 9}, "map[input:5 total:5]"},
		"parts are subtracted": {
			attrs{"gen_ai.usage.input_tokens": 5, "gen_ai.usage.cache_read.input_tokens": 2}, "map[input:3 input_cached_tokens:2 total:5]",
		},
		"strays inflate the total": {attrs{"gen_ai.usage.input_tokens": 5, "gen_ai.usage.n": 1}, "map[input:5 n:1 total:6]"},
		"details are not subtracted": {
			attrs{usageDetails: `{"input":5,"input_cached_tokens":2,"a":-1,"b":0.5}`}, "map[input:5 input_cached_tokens:2 total:7]",
		},
		"OpenAI's shape": {
			attrs{usageDetails: `{"prompt_tokens":5,"completion_tokens":1,"total_tokens":6,"prompt_tokens_details":{"cached_tokens":2}}`},
			"map[input:3 input_cached_tokens:2 output:1 total:6]",
		},
		"an empty object suppresses": {attrs{usageDetails: "{}", "gen_ai.usage.input_tokens": 5}, "map[]"},
		"a map attribute is no text": {attrs{usageDetails: attrs{"input": 5}}, "map[]"},
		"broken JSON falls through":  {attrs{usageDetails: "{", "gen_ai.usage.input_tokens": 5}, "map[input:5 total:5]"},
		"agents are exempt":          {attrs{"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 5}, "map[]"},
	} {
		assert.Equal(t, tt.want, fmt.Sprint(row(t, tt.attrs).Usage), name)
	}
}

func TestCost(t *testing.T) {
	for want, a := range map[string]attrs{
		"map[input:1 output:2 total:3]": {costDetails: `{"input":1,"output":2}`},
		"map[cached:2 input:1]":         {costDetails: `{"input":1,"cached":2}`},
		"map[total:0.000000000001]":     {costDetails: `{"total":0.0000000000019}`},
		"map[total:0.5]":                {"gen_ai.usage.cost": 0.5, "llm.cost.total": 9.0},
		"map[]":                         {costDetails: `{"total":"one"}`, "gen_ai.cost.total_cost": 1.0},
	} {
		assert.Equal(t, want, fmt.Sprint(row(t, a).Cost))
	}
}

func TestType(t *testing.T) {
	for want, a := range map[string]attrs{
		"SPAN":       {"gen_ai.usage.input_tokens": 5},
		"GENERATION": {"langfuse.observation.type": "SPAN", "model": "m"},
		"EMBEDDING":  {"gen_ai.operation.name": "embeddings", "model": "m"},
		"CHAIN":      {"openinference.span.kind": "CHAIN", "gen_ai.operation.name": "chat"},
		"TOOL":       {"gen_ai.tool.name": "f", "model": "m"},
	} {
		assert.Equal(t, want, row(t, a).Type)
	}
}

func TestPrecedence(t *testing.T) {
	o := row(t, attrs{
		"langfuse.user.id": "ada", "user.id": "bob", "tag.tags": "x", "langfuse.tags": "a, b", "langfuse.observation.level": "warn",
		"gen_ai.request.model": "asked", "gen_ai.response.model": "answered",
		"langfuse.observation.output": "out", "gen_ai.input.messages": "hidden",
		"langfuse.observation.metadata": `{"a":"object","b":1}`, "langfuse.observation.metadata.a": "dotted",
		"langfuse.observation.metadata.c": "observation", "langfuse.trace.metadata.c": "trace",
	})
	assert.Equal(t, []string{"ada", "WARNING", "answered", "root", "", "out"}, []string{o.User, o.Level, o.Model, o.TraceName, o.Input, o.Output})
	assert.Equal(t, []string{"a", "b"}, o.Tags)
	assert.Equal(t, map[string]string{"a": "dotted", "b": "1", "c": "trace"}, o.Metadata)
	assert.True(t, o.Tokenized)
}
