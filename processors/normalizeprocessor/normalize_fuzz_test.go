package normalizeprocessor

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func FuzzNormalize(f *testing.F) {
	f.Add("metadata", `{"user_api_key_team_id": "a\ud800", "usage_object": {"prompt_tokens_details": {"cached_tokens": 1e99}}}`)
	f.Add("metadata.usage_object", "{'prompt_tokens': -1, 'prompt_tokens_details': {'cached_tokens': nan}}")
	f.Add("metadata.requester_metadata", `{'session_id': '\xff', 'tags': ['a', ['b']]}`)
	f.Add("hidden_params", "{'litellm_call_id': '\xff")
	f.Add("gen_ai.usage.input_tokens", "NaN")
	f.Fuzz(func(t *testing.T, key, value string) {
		td := spantest.Traces(liteLLM(attrs{"gen_ai.response.id": "a", "gen_ai.request.model": "chat", "llm.request.type": "acompletion"}))
		got := spantest.Spans(td)[0].Attributes()
		got.PutStr(key, value)
		enforceLimits(td, Config{MaxAttributeBytes: 2048, MaxDepth: 2})
		_, err := normalizeTraces(t.Context(), td)
		require.NoError(t, err)
		for key, value := range got.All() {
			require.True(t, utf8.ValidString(key) && utf8.ValidString(value.Str()), "%q: %q", key, value.Str())
		}
		if tokens, ok := got.Get(attr.InputTokens); ok {
			require.True(t, tokens.Int() >= -1 && tokens.Int() <= sighting.MaxTokens, tokens.Int())
		}
	})
}
