package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage/coveragetest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestARequestServedAndNotRecordedLowersCoverage(t *testing.T) {
	var served atomic.Int32
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := int(served.Load())
		fmt.Fprint(w, coveragetest.Counters(1000*n, 500*n))
	}))
	t.Cleanup(engine.Close)
	pool := strings.Replace(testPool, "gpus: 4", "gpus: observed\n    gpus_per_replica: 4", 1)
	s := newStack(t, setup{extra: fmt.Sprintf("%s    metrics: [%q]\nscrape_interval: 1s\n", pool, engine.URL)})
	await(t, func() error {
		if s.metrics(t).sum("gputoll_engine_scrape_up") == 0 {
			return errors.New("the engine has not been scraped")
		}
		return nil
	})
	unknown, err := s.client.Do(t.Context(), http.MethodGet, "/api/v1/coverage", nil)
	require.NoError(t, err)
	assert.Contains(t, string(unknown), `"pool":"main","engine_tokens":0,"ledger_tokens":0,"ratio":null`)

	served.Store(9)
	for n := range uint64(8) {
		r := newRequest(n+1, "search", time.Second)
		shift := time.Since(spantest.Epoch) - r.call.End + time.Millisecond
		for _, span := range []*spantest.Span{&r.auth, &r.call, &r.engine} {
			span.Start, span.End = span.Start+shift, span.End+shift
		}
		s.send(t, r.traces())
	}
	covered := func() error {
		answer, err := s.client.Coverage(t.Context(), "", "")
		require.NoError(t, err)
		if pool := answer.Pools[0]; pool.Ratio == nil || pool.Ratio.String() != "0.888889" || pool.EngineTokens != 13_500 || pool.Models[0].Output.LedgerTokens != 4000 {
			return fmt.Errorf("coverage is %+v", pool)
		}
		if ratio := s.metrics(t).sum("gputoll_coverage_ratio"); ratio != 0.888889 {
			return fmt.Errorf("gputoll_coverage_ratio is %v", ratio)
		}
		return nil
	}
	await(t, covered)
	assert.InDelta(t, 9000, s.metrics(t).sum("gputoll_engine_tokens_total", `kind="input"`), 0)

	s.service.kill()
	served.Store(20) // while gputoll is down
	s.startService(t)
	await(t, covered)
	month, err := s.client.Statement(t.Context(), statement.MonthOf(time.Now().UTC()), "")
	require.NoError(t, err)
	var short int64
	for _, line := range month.Lines {
		if line.Cause == statement.CauseShortfall {
			short += line.Total()
		}
	}
	assert.EqualValues(t, 1500, short)

	rates, err := gputoll(t, "rates", "--url", s.client.URL)
	require.NoError(t, err)
	assert.Regexp(t, `main +2020-01-01 +observed`, rates)
}
