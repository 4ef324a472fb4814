package pastedid_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/internal/pastedid"
)

func TestAnIDIsFoundInWhatSurroundsIt(t *testing.T) {
	const trace, call = "4bf92f3577b34da6a3ce929d0e0e4736", "7c1e0a52-9d1b-4c3e-8f00-3b1d2a6e5f44"
	for id, texts := range map[string][]string{
		trace: {
			" 4BF92F3577B34DA6A3CE929D0E0E4736\r\n", "\u200b" + trace, "4bf92f35-77b3-4da6-a3ce-929d0e0e4736", "00-" + trace + "-00f067aa0ba902b7-01",
			"Traceparent: 00-" + trace + "-00f067aa0ba902b7-01", `-H "traceparent: 00-` + trace + `-00f067aa0ba902b7-01" \`, "trace_id=" + trace,
			"https://langfuse.example/project/p/traces/" + trace + "?observation=1#x", "<https://langfuse.example/base/trace/" + trace + ">",
			"http://langfuse.example/project/p/traces?peek=" + trace, `"langfuse_url": "https://langfuse.example/trace/` + trace + `",`,
		},
		call:           {"x-litellm-call-id: " + call, "< X-LiteLLM-Call-Id:" + call + "\r", "'x-litellm-call-id': '" + call + "',", "x-litellm-call-id\t" + call, "x-litellm-call-id\n" + call},
		"chatcmpl-9Fx": {`"chatcmpl-9Fx"`, "`chatcmpl-9Fx`", "“chatcmpl-9Fx”.", `{"id": "chatcmpl-9Fx"}`, `\"id\":\"chatcmpl-9Fx\"`, `{"id":"chatcmpl-9Fx","object":"chat.completion"}`},
		"resp_YQ==":    {"resp_YQ==", `"id": "resp_YQ=="`},
		"run: a/b":     {"run: a/b", `"run: a/b"`, "https://langfuse.example/project/p/sessions/run%3A%20a%2Fb"},
	} {
		for _, text := range texts {
			assert.Contains(t, pastedid.Candidates(text), id, text)
		}
	}
	assert.Equal(t, []string{"a:b", "b"}, pastedid.Candidates("a:b"), "the text itself comes first")
	assert.Empty(t, pastedid.Candidates(" \n"))
	assert.NotContains(t, pastedid.Candidates("http://langfuse.example"), "")
}
