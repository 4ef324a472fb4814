package coverage_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	ct "github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func page(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".prom")
	require.NoError(t, err)
	return string(text)
}

func TestEveryEnginesCountersAndQueueAreRead(t *testing.T) {
	ray, sglang := page(t, "ray"), page(t, "sglang")
	for name, text := range map[string]string{
		"vLLM": strings.ReplaceAll(ray, "ray_vllm_", "vllm:"), "Ray": ray, "older Ray": strings.ReplaceAll(ray, "ray_vllm_", "ray_vllm:"),
		"SGLang": sglang, "SGLang with underscores": strings.ReplaceAll(sglang, "sglang:", "sglang_"),
	} {
		withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
			r.Answers[ct.A] = regexp.MustCompile(`(?m)\} \S+$`).ReplaceAllString(text, "} 0")
			r.Tick(1)
			r.Answers[ct.A] = text
			want := coverage.ModelCounts{Model: "acme/chat-large", Counts: coverage.Counts{Engine: coverage.Tokens{Input: 9000, Output: 4500}}}
			assert.Equal(t, []coverage.ModelCounts{want}, compare(t, r).Models, name)
			assert.Equal(t, []float64{40}, gauges(t, r, "gputoll_engine_requests_waiting"), name)
			assert.Equal(t, []float64{8}, gauges(t, r, "gputoll_engine_requests_running"), name)
			assert.Empty(t, r.Log.String(), name)
		})
	}
}

func TestCountersThatAppearWithTheFirstRequestBeginAtZero(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		busy := page(t, "sglang")
		fresh, _, _ := strings.Cut(busy, "# TYPE sglang:prompt_tokens_total")
		for _, text := range []string{fresh, busy, fresh, busy} { // it restarts once
			r.Answers[ct.A] = text
			r.Tick(1)
		}
		assert.Equal(t, coverage.Tokens{Input: 18000, Output: 9000}, compare(t, r).Engine)
		assert.Equal(t, []float64{0.4}, gauges(t, r, "gputoll_engine_kv_cache_usage_ratio"))
		assert.Empty(t, r.Log.String())
	})
}

// rayReplica is the series of an idle replica, which tells itself apart by a label.
func rayReplica(label, model string, tokens int) string {
	return fmt.Sprintf("ray_vllm_prompt_tokens_total{%s,engine=\"0\",model_name=%q} %d\n", label, model, tokens)
}

func counted(t *testing.T, r *ct.Rig) int64 {
	tokens, err := r.EngineTokens(t.Context(), ledgertest.AllTime)
	require.NoError(t, err)
	return tokens["main"].Input
}

func TestReplicasThatShareAPageAreFollowedApart(t *testing.T) {
	for _, label := range []string{"ReplicaId", "WorkerId"} {
		withRig(t, observedPool, func(t *testing.T, r *ct.Rig) {
			show := func(replicas map[string]int) {
				r.Answers[ct.A] = ""
				for id, tokens := range replicas {
					r.Answers[ct.A] += rayReplica(label+`="`+id+`"`, "m", tokens)
				}
				r.Tick(1)
				assert.Equal(t, len(replicas), r.Snapshot()[0].Found)
			}
			show(map[string]int{"a": 50_000, "b": 70_000})
			show(map[string]int{"a": 51_000, "b": 70_100})
			show(map[string]int{"a": 52_000, "c": 20}) // b was replaced
			r.Failures[ct.A] = errors.New("timeout")
			show(map[string]int{"a": 52_500, "c": 25})
			clear(r.Failures)
			show(map[string]int{"a": 53_000, "c": 30})
			show(map[string]int{"a": 3, "c": 30}) // a restarted under its id
			assert.EqualValues(t, 3000+100+30+3, counted(t, r), label)
			// The interval in which b left is not compared.
			assert.EqualValues(t, 1100+1010+3, compare(t, r).Engine.Input, label)
		})
	}
}

func TestAnotherPoolsReplicaOnTheSameNodeIsLeftOut(t *testing.T) {
	const second = "  - {name: embed, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, models: [e], price_per_million: {input: 1}}\n"
	withRig(t, ct.Pool+second, func(t *testing.T, r *ct.Rig) {
		for i := range 2 {
			r.Answers[ct.A] = rayReplica(`ReplicaId="a"`, "unlisted", 100*i) + rayReplica(`ReplicaId="b"`, "e", 5000*i)
			r.Tick(1)
		}
		assert.EqualValues(t, 100, counted(t, r))
		assert.Equal(t, 1, r.Snapshot()[0].Found)
	})
}

func TestARayReplicasFirstRequestIsDueOnceWhenItEnds(t *testing.T) {
	withRig(t, ct.Pool, func(t *testing.T, r *ct.Rig) {
		const labels = `{ReplicaId="a",engine="0",model_name="m"} `
		show := func(series ...string) int64 {
			r.Answers[ct.A] = "ray_vllm_" + strings.ReplaceAll(strings.Join(series, "\nray_vllm_"), " ", labels) + "\n"
			return compare(t, r).Engine.Input
		}
		show("num_requests_running 0")
		assert.Zero(t, show("num_requests_running 1", "prompt_tokens_total 1000"))
		assert.EqualValues(t, 1000, show("num_requests_running 0", "prompt_tokens_total 1000", "request_prompt_tokens_sum 1000"))
	})
}
