package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// cli runs a command that must succeed against the stack.
func (s *stack) cli(t *testing.T, args ...string) string {
	t.Helper()
	output, err := gputoll(t, append(args, "--config", s.configFile)...)
	require.NoError(t, err, output)
	return output
}

func TestReplayThenUsageRatesAndTrace(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{baseline: "0"})
	recording := spantest.Load(t, recordings.OTel)
	shift := spantest.Epoch.Sub(recording.Batches[0].Arrived).String()
	assert.Contains(t, s.cli(t, "replay", "--shift", shift, "../internal/standin/recordings/data/"+recordings.OTel+"/traces.jsonl.gz"), "in 24 batches")
	s.drain(t)

	assert.Regexp(t, `Support \(team-support\) +4 +1 +84 +0 +52 +0 +0.000069`, s.cli(t, "usage"))
	assert.Regexp(t, `app:helpdesk +session-42 +1 `, s.cli(t, "usage", "--group-by", "tag,session"))
	assert.Regexp(t, `main +2020-01-01 +4 +2.50 +0.200000 +0.020000 +1.000000`, s.cli(t, "rates", "--url", s.client.URL))

	for _, truth := range recording.Truth {
		if truth.Scenario != "traceparent" && truth.Scenario != "fallback-500" {
			continue
		}
		for _, id := range []string{`"` + truth.ResponseID + `"`, "x-litellm-call-id: " + truth.CallID, "traceparent: " + truth.TraceParent} {
			if strings.HasSuffix(id, " ") || id == `""` {
				continue
			}
			var found api.Requests
			require.NoError(t, json.Unmarshal([]byte(s.cli(t, "trace", id, "--json")), &found))
			require.Len(t, found.Requests, 1)
			assert.Equal(t, truth.OutputTokens, found.Requests[0].OutputTokens)
			assert.Equal(t, truth.Scenario == "fallback-500", found.Requests[0].KeptFor == "retried")
		}
	}
	assert.Regexp(t, `Time +[\d.]+m?s: failed attempts [\d.]+m?s, queue .* gateway [\d.]+ms; first token`, s.cli(t, "trace", "16dce69ca73734caebe576537e8f0677"))
	text := s.cli(t, "trace", "ee19df9ea593f283fb9b2158d8261f33") // the trace_id in one request's metadata
	for _, want := range []string{
		`Status +ok`, `Team +Search \(team-search\)`, `Engine +vllm-a`, `queue \d.*prefill \d.*decode \d`, `28 in \(0 cached\), 12 out`,
		`EUR 0.0000176 on pool main`, `not in the sample.*` + s.langfuse.URL + `/project/` + projectID + `/traces/d428`,
	} {
		assert.Regexp(t, want, text)
	}

	for want, args := range map[string][]string{
		`no request has the id "nothing"`: {"trace", "nothing"},
		`cannot group by "colour"`:        {"usage", "--group-by", "colour"},
		"another gputoll is using":        {"run"},
		"line 2: not an OTLP/JSON export": {"replay", writeFile(t, "bad.jsonl", "{\"resourceSpans\":[]}\n{\"other\":1}\n")},
	} {
		output, err := gputoll(t, append(args, "--config", s.configFile)...)
		require.Error(t, err)
		assert.Contains(t, output, want)
	}
	s.service.stop(t)
	assert.NotContains(t, s.service.output(), "level=ERROR")
}

func TestTheExampleIsValid(t *testing.T) {
	for _, name := range []string{"LANGFUSE_HOST", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"} {
		t.Setenv(name, "http://127.0.0.1:1")
	}
	output, err := gputoll(t, "validate", "--config", "../examples/gputoll.yaml")
	require.NoError(t, err, output)
	assert.Equal(t, "The configuration is valid.\n", output)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	output, err := gputoll(t, "demo")
	require.NoError(t, err, output)
	assert.Regexp(t, `├─ llm_request +vllm-a .*moved here`, output)
	assert.Regexp(t, `Search \(team-search\) +29 `, output)
	assert.Contains(t, output, "are simulated")
	assert.Regexp(t, `(?s)simulated-agents .*\n[0-4]\.\d% of the charges are on the wrong team`, output)
}
