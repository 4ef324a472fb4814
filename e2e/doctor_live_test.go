//go:build live

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestLiveDoctorProbesLiteLLM(t *testing.T) {
	for _, callback := range []string{"otel", "langfuse_otel"} {
		t.Run(callback, func(t *testing.T) {
			s := newStack(t, setup{baseline: "0.0001"})
			engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				span := newRequest(7, "", 3*time.Millisecond).engine
				span.Resource = spantest.Attrs{"service.name": "vllm-a"}
				sendAt(t, s, span, time.Now(), "")
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"id": "chatcmpl-7x", "object": "chat.completion", "created": 1, "model": "acme/chat-large",
					"choices": [{"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": "OK"}}],
					"usage": {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}}`)
			}))
			defer engine.Close()
			proxy := startLiteLLM(t, s, litellmSetup{
				callbacks: []string{callback}, env: []string{"USE_OTEL_LITELLM_REQUEST_SPAN=true"},
				params: map[string]any{"api_base": engine.URL + "/v1", "mock_response": nil},
			})

			findings, failed := runDoctor(t, "--config", doctorConfig(t, s, proxy.url, litellmTeamKey), "--probe", "--wait", "30s")
			assert.False(t, failed)
			for _, hop := range []string{"probe.gateway", "probe.engine", "probe.price", "probe.langfuse"} {
				assert.Equal(t, "ok", findings[hop].Status, hop)
			}
			assert.Contains(t, findings["probe.ledger"].Summary, "The call is in the ledger")
			assert.Contains(t, findings["probe.langfuse"].Summary, "0.00077 USD")
			assert.Contains(t, findings["litellm.prices"].Summary, `LiteLLM has no price for "chat"`)
			assert.Regexp(t, `^LiteLLM 1\.\d+\.\d+ is`, findings["litellm.version"].Summary)
			if callback == "otel" {
				assert.Equal(t, "ok", findings["probe.ledger"].Status)
			}
		})
	}
}
