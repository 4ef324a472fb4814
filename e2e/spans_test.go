package e2e

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// request is the spans of one call with 1,000 tokens in and 500 out, as LiteLLM's otel callback and vLLM write them.
type request struct {
	auth, call, engine spantest.Span
}

func newRequest(n uint64, team string, lasts time.Duration) request {
	id := fmt.Sprintf("chatcmpl-%dx", n)
	start := time.Duration(n) * time.Second
	return request{
		auth: spantest.Span{
			Name: "auth", Scope: "litellm", Trace: n, ID: 10*n + 1, Parent: 10 * n, Start: start, End: start + time.Millisecond,
			Attrs: spantest.Attrs{"service": "auth", "call_type": "/v1/chat/completions"},
		},
		call: spantest.Span{
			Name: "Received Proxy Server Request", Scope: "litellm", Kind: ptrace.SpanKindServer, Trace: n, ID: 10 * n, Start: start, End: start + lasts,
			Attrs: spantest.Attrs{
				"metadata.user_api_key_team_id": team, "gen_ai.request.model": "m", "gen_ai.response.id": id,
				"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 500, "gen_ai.input.messages": "PROMPT of " + team,
			},
		},
		engine: spantest.Span{
			Name: "llm_request", Trace: 1_000_000 + n, ID: 10*n + 2, Start: start + time.Millisecond, End: start + lasts - time.Millisecond,
			Attrs: spantest.Attrs{
				"gen_ai.request.id": id, "gen_ai.usage.prompt_tokens": 1000, "gen_ai.usage.completion_tokens": 500,
				"gen_ai.latency.time_in_queue": 0.012, "gen_ai.latency.time_in_model_prefill": 0.2, "gen_ai.latency.time_in_model_decode": 0.7,
			},
		},
	}
}

func (r request) traces() ptrace.Traces { return spantest.Traces(r.auth, r.call, r.engine) }
