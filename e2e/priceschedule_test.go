package e2e

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/standin/fleet"
	"github.com/gputoll/gputoll/internal/testutil/litellmtest"
)

func TestPricesReachLiteLLMByThemselves(t *testing.T) {
	t.Parallel()
	proxy := &litellmtest.Proxy{Models: []*litellmtest.Model{litellmtest.Served("chat", "acme/chat"), litellmtest.Served("new", "new")}}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	s := newStack(t, setup{baseline: "0", extra: testPool + fmt.Sprintf(`
  - {name: measured, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 2.50, models: [new], services: [engine]}
litellm: {url: %q, key: %s, prices: {interval: 1h}}`, server.URL, litellmtest.Admin)})
	awaitWrites := func(n float64) {
		await(t, func() error {
			return unmetUnless(s.metrics(t).sum("gputoll_litellm_price_writes_total") == n, "no write")
		})
	}
	awaitWrites(1)
	assert.Regexp(t, "new in pool measured is not checked: still measuring.*\nNo price has drifted", s.cli(t, "litellm", "prices", "--check"))

	profile := fleet.Short8B()
	profile.Seconds = 60
	requests, began := profile.Simulate(1), time.Now().Add(-10*time.Minute)
	s.send(t, fleet.Site{Model: "acme/chat", Service: "vllm", Start: began}.Traces(requests))
	s.awaitMetered(t, int64(len(requests)))
	assert.Regexp(t, `for the idle cost of 7 days\n +input_cost_per_token: 0\.0*[1-9]`, s.cli(t, "litellm", "prices", "--spread-idle"))

	s.hangUp(t, "is reloaded", "interval: 1h", "interval: 2h", "output: 1.00", "output: 2.00")
	awaitWrites(2)
	assert.Regexp(t, `chat .*: already right`, s.cli(t, "litellm", "prices", "--apply"))
	_, patched := proxy.Calls()
	assert.Equal(t, []string{"chat", "chat"}, patched)
	assert.NotContains(t, s.service.output(), "restart")
	assert.NotContains(t, s.service.output(), litellmtest.Admin)
}
