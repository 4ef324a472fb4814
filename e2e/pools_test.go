package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// poolWith is a pool at testPool's prices.
func poolWith(name, keys string) string {
	return fmt.Sprintf("  - {name: %s, from: 2020-01-01, gpus: 4, cost_per_gpu_hour: 2.5, price_per_million: {input: 0.2, cached_input: 0.02, output: 1}, %s}\n", name, keys)
}

// caseEndingNow returns a sample whose ids are its own.
func caseEndingNow(t *testing.T, name string, n int) ptrace.Traces {
	t.Helper()
	td := samples.Case(t, name)
	var last int64
	for _, span := range attr.Spans(td) {
		last = max(last, sighting.IDOf(span).End)
		trace := span.TraceID()
		trace[15] = byte(n)
		span.SetTraceID(trace)
		for _, key := range []string{attr.ResponseID, attr.EngineRequestID, "llm.hosted_vllm.id"} {
			if id := attr.Str(span.Attributes(), key); id != "" {
				span.Attributes().PutStr(key, fmt.Sprint(id, n))
			}
		}
	}
	replay.Shift(td, time.Since(time.Unix(0, last)))
	return td
}

// byPool returns each pool's requests, input, cached input, output, cost and external cost.
func (s *stack) byPool(t *testing.T) map[string]string {
	t.Helper()
	usage, err := s.client.Usage(t.Context(), "2020-01-01", "2100-01-01", "pool")
	require.NoError(t, err)
	pools := make(map[string]string)
	for _, row := range usage.Rows {
		pools[*row.Pool] = fmt.Sprint(row.Requests, row.InputTokens, row.CachedInputTokens, row.OutputTokens, row.Cost, row.ExternalCostUSD)
	}
	return pools
}

func TestPrefillAndDecodeAreEachPaidToTheirOwnPool(t *testing.T) {
	t.Parallel()
	const requests = 20
	var served atomic.Int32
	pools := "usd_rate: 1.10\nscrape_interval: 500ms\npools:\n"
	for name, output := range map[string]int{"prefill": 1, "decode": 500} {
		engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			n := int(served.Load())
			fmt.Fprint(w, coveragetest.Counters(1000*n, output*n))
		}))
		t.Cleanup(engine.Close)
		pools += poolWith(name, fmt.Sprintf("services: [vllm-%s], metrics: [%q]", name, engine.URL))
	}
	s := newStack(t, setup{extra: pools})
	await(t, func() error { return unmetUnless(s.metrics(t).sum("gputoll_engine_scrape_up") == 2, "not scraped") })
	time.Sleep(100 * time.Millisecond) // the sample's call ends this long before its last span
	for n := range requests {
		served.Add(1)
		s.send(t, caseEndingNow(t, "prefill-and-decode", n))
	}
	s.drain(t)
	assert.Equal(t, map[string]string{"prefill": "0 20000 0 20 0.00402 0", "decode": "20 20000 20000 10000 0.0104 0"}, s.byPool(t))
	listed, err := s.client.Requests(t.Context(), url.Values{"pool": {"prefill"}, "from": {"2020-01-01"}})
	require.NoError(t, err)
	require.Len(t, listed.Requests, requests)
	first := listed.Requests[0]
	assert.Equal(t, "team-search vllm-prefill decode 0.000721", fmt.Sprint(first.Team, " ", first.PrefillEngine, " ", first.Pool, " ", first.Cost))
	for _, o := range s.langfuse.Observations() {
		if o.OutputTokens() > 0 {
			assert.Equal(t, "0.0007931", o.Cost["total"].String())
		}
	}

	await(t, func() error {
		answer, err := s.client.Coverage(t.Context(), "", "")
		require.NoError(t, err)
		return unmetUnless(fmt.Sprint(answer.Pools[0].Ratio, answer.Pools[1].Ratio) == "1 1", fmt.Sprintf("coverage is %+v", answer.Pools))
	})
	month, err := s.client.Statement(t.Context(), statement.MonthOf(time.Now().UTC()), "")
	require.NoError(t, err)
	for _, line := range month.Lines {
		assert.NotEqual(t, statement.CauseShortfall, line.Cause)
	}
	alerts, err := s.client.Alerts(t.Context())
	require.NoError(t, err)
	assert.Empty(t, alerts.Alerts)
}

func TestACallWithoutAnEngineSpanGoesByItsAddressAndProvider(t *testing.T) {
	t.Parallel()
	const models = `models: [m, "openai/gpt-oss-120b"]`
	s := newStack(t, setup{extra: "pools:\n" + poolWith("first", models) + poolWith("named", models+`, endpoints: ["http://named:8000/v1"]`) +
		poolWith("learnt", models+", services: [vllm]")})
	s.send(t, caseEndingNow(t, "fallback-to-provider", 0))
	for n, host := range []string{"other", "named", "learnt", "learnt"} {
		r := newRequest(uint64(n+1), "search", time.Second)
		r.call.Attrs["hidden_params"] = fmt.Sprintf(`{"api_base": "http://%s:8000/v1"}`, host)
		if s.send(t, spantest.Traces(r.call)); n == 3 {
			s.send(t, spantest.Traces(r.engine))
		}
	}
	s.drain(t)
	one := "1 1000 0 500 0.0007 0"
	want := map[string]string{"": "1 1000 0 500 0 0.000275", "first": one, "named": one, "learnt": "2 2000 0 1000 0.0014 0"}
	assert.Equal(t, want, s.byPool(t))
	s.service.kill()
	s.startService(t)
	assert.Equal(t, want, s.byPool(t))
}
