package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// inbox keeps what is posted to each path. It refuses those with "gone", and quotes them.
type inbox struct {
	mu     sync.Mutex
	bodies map[string][]string
}

func newInbox(t *testing.T) (*inbox, string) {
	in := &inbox{bodies: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.bodies[r.URL.Path] = append(in.bodies[r.URL.Path], string(body)); strings.Contains(r.URL.Path, "gone") {
			http.Error(w, "no "+r.RequestURI, http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return in, server.URL
}

// await returns the posts to a path that have a text, once there are so many.
func (in *inbox) await(t *testing.T, path, text string, want int) (found []string) {
	t.Helper()
	await(t, func() error {
		in.mu.Lock()
		defer in.mu.Unlock()
		found = nil
		for _, body := range in.bodies[path] {
			if strings.Contains(body, text) {
				found = append(found, body)
			}
		}
		return unmetUnless(len(found) >= want, fmt.Sprintf("%s lacks %q in %q", path, text, in.bodies[path]))
	})
	return found
}

func TestSlackAndAWebhookAreToldOnceAcrossARestartAndTheirAddressesStaySecret(t *testing.T) {
	t.Parallel()
	const slack, hook, secret = "/services/T0/hush-slack", "/hush-hook", "hush"
	in, address := newInbox(t)
	var waiting atomic.Int64
	waiting.Store(9)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "litellm_in_memory_spend_update_queue_size %d\n", waiting.Load())
	}))
	defer gateway.Close()
	s := newStack(t, setup{extra: testPool + fmt.Sprintf(`litellm: {metrics: [%q]}
alerts: {interval: 50ms, for: 0s, gateway_waiting: 5, labels: {namespace: llm}, slack: [{url: %q}], webhooks: [{url: %q}, {url: %q}]}
`, gateway.URL, address+slack, address+hook, address+"/hush-gone?sig=hush-key")})
	require.Contains(t, in.await(t, slack, "QueueBacklog: 1 firing", 1)[0], "namespace=llm")
	require.Contains(t, in.await(t, hook, "QueueBacklog", 1)[0], `"namespace":"llm"`)
	require.InDelta(t, 1, s.metrics(t).sum("gputoll_alert", `name="QueueBacklog"`, `namespace="llm"`), 0)
	s.awaitSome(t, "gputoll_notification_failures_total")
	s.hangUp(t, "The configuration is reloaded")

	shown, err := gputoll(t, "alerts", "test", "--config", s.configFile)
	require.Error(t, err)
	require.Contains(t, shown, "slack[0]: accepted\nwebhooks[0]: accepted\nwebhooks[1]: it answered 404 Not Found")
	in.await(t, slack, "TestAlert: 1 firing", 1)
	for _, command := range []string{"validate", "doctor", "alerts"} {
		output, _ := gputoll(t, command, "--config", s.configFile)
		shown += output
	}
	scraped, err := s.client.Do(t.Context(), http.MethodGet, "/metrics", nil)
	require.NoError(t, err)
	s.service.stop(t)
	require.Contains(t, s.service.output(), "webhooks[1]")
	require.NotContains(t, shown+string(scraped)+s.service.output()+string(s.disk(t)), secret)

	s.startService(t)
	s.awaitSome(t, "gputoll_notification_failures_total") // by now a repeat would be due
	waiting.Store(0)
	in.await(t, slack, "QueueBacklog: 1 resolved", 1)
	in.await(t, hook, `"status":"resolved","labels":{"alertname":"QueueBacklog"`, 1)
	require.Len(t, in.await(t, slack, "QueueBacklog", 2), 2)
	require.Len(t, in.await(t, hook, "QueueBacklog", 2), 2)
}
