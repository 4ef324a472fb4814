package langfuseexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// fact is a metadata key and the attributes that can supply it, best first.
// Langfuse shows other attributes too, but cannot filter by them.
type fact struct {
	name string
	keys []string
}

var samplingMetadata = []fact{
	{"sampling_reason", []string{attr.SamplingReason}},
	{"trace_partial", []string{attr.TracePartial}},
}

var callMetadata = []fact{
	{"key_alias", []string{attr.KeyAlias}},
	{"key_owner", []string{attr.KeyOwner}},
	{"litellm_trace_id", []string{attr.LiteLLMTraceID}},
	{"call_id", []string{attr.CallID}},
	{"response_id", []string{attr.ResponseID, attr.EngineRequestID}},
	{"call_status", []string{attr.CallStatus}},
	{"public_model", []string{attr.PublicModel}},
	{"engine", []string{attr.CallEngine}},
	{"match_rule", []string{attr.MatchRule}},
	{"usage_source", []string{attr.UsageSource}},

	{"queue_seconds", []string{attr.CallQueue, attr.QueueTime}},
	{"time_to_first_token_seconds", []string{attr.CallFirstToken, attr.FirstTokenTime}},
	{"prefill_seconds", []string{attr.CallPrefill, attr.PrefillTime}},
	{"decode_seconds", []string{attr.CallDecode, attr.DecodeTime}},
	{"time_per_output_token_seconds", []string{attr.CallPerToken}},

	{"cost_state", []string{attr.CostState}},
	{"cost_pool", []string{attr.CostPool}},
	{"cost_amount", []string{attr.CostAmount}},
	{"gpu_seconds", []string{attr.CostGPUSeconds}},
	{"cost_currency", []string{attr.CostCurrency}},
	{"cost_usd_rate", []string{attr.CostUSDRate}},

	{"reported_input_tokens", []string{attr.ReportedPrefix + "input_tokens"}},
	{"reported_output_tokens", []string{attr.ReportedPrefix + "output_tokens"}},
}

func putMetadata(attrs pcommon.Map, facts []fact) {
	for _, f := range facts {
		if text := firstText(attrs, f.keys...); text != "" {
			attrs.PutStr(observationMetadata+f.name, text)
		}
	}
}
