package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Site names what a fleet's spans come from.
type Site struct {
	Model, Service string
	Start          time.Time
}

// Traces returns a call span of LiteLLM's otel callback and a span of vLLM for each request.
func (s Site) Traces(requests []*Request) ptrace.Traces {
	td := ptrace.NewTraces()
	sender := func(service, instance, scope string) ptrace.SpanSlice {
		rs := td.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr("service.name", service)
		rs.Resource().Attributes().PutStr("service.instance.id", instance)
		ss := rs.ScopeSpans().AppendEmpty()
		ss.Scope().SetName(scope)
		return ss.Spans()
	}
	gateway, engines := sender("litellm", "litellm-0", "litellm"), make(map[int]ptrace.SpanSlice)
	for _, r := range requests {
		if _, known := engines[r.Replica]; !known {
			engines[r.Replica] = sender(s.Service, fmt.Sprint(s.Service, "-", r.Replica), "vllm.llm_engine")
		}
		const hop = 0.002
		id := fmt.Sprintf("chatcmpl-%s%x%x", s.Service, r.Replica, int64(s.at(r.Arrival)))
		call := s.span(gateway, "litellm_request", r.Arrival-hop, r.End+hop, id)
		call.PutStr("metadata.user_api_key_team_id", r.Team)
		call.PutStr("gen_ai.system", "hosted_vllm")
		call.PutStr("gen_ai.request.model", s.Model)
		call.PutStr("gen_ai.response.id", id)
		call.PutInt("gen_ai.usage.input_tokens", int64(r.Input))
		call.PutInt("gen_ai.usage.output_tokens", int64(r.Output))
		call.PutStr("metadata.usage_object", fmt.Sprintf("{'prompt_tokens_details': {'cached_tokens': %d}}", r.Cached))

		served := s.span(engines[r.Replica], "llm_request", r.Arrival, r.End, id)
		served.PutStr("gen_ai.request.id", id)
		served.PutInt("gen_ai.usage.prompt_tokens", int64(r.Input))
		served.PutInt("gen_ai.usage.completion_tokens", int64(r.Output))
		served.PutDouble("gen_ai.latency.time_in_queue", r.Scheduled-r.Arrival)
		served.PutDouble("gen_ai.latency.time_to_first_token", r.FirstToken-r.Arrival)
		served.PutDouble("gen_ai.latency.time_in_model_prefill", r.FirstToken-r.Scheduled)
		served.PutDouble("gen_ai.latency.time_in_model_decode", r.End-r.FirstToken)
	}
	return td
}

func (s Site) at(seconds float64) pcommon.Timestamp {
	return pcommon.NewTimestampFromTime(s.Start.Add(time.Duration(seconds * float64(time.Second))))
}

func (s Site) span(into ptrace.SpanSlice, name string, start, end float64, id string) pcommon.Map {
	span, hash := into.AppendEmpty(), sha256.Sum256([]byte(name+id))
	span.SetName(name)
	span.SetTraceID(pcommon.TraceID(hash[:16]))
	span.SetSpanID(pcommon.SpanID(hash[16:24]))
	span.SetStartTimestamp(s.at(start))
	span.SetEndTimestamp(s.at(end))
	return span.Attributes()
}
