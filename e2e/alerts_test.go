//go:build live

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func startAlertmanager(t *testing.T, config string) *api.Client {
	t.Helper()
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		program, err = exec.LookPath("alertmanager")
	}
	require.NoError(t, err)
	address := freeAddresses(t, 1)[0]
	start(t, program, nil, "--config.file="+writeFile(t, "alertmanager.yaml", config),
		"--storage.path="+t.TempDir(), "--web.listen-address="+address, "--cluster.listen-address=")
	client := &api.Client{URL: "http://" + address}
	await(t, func() error { _, err := client.Do(t.Context(), http.MethodGet, "/-/ready", nil); return err })
	return client
}

type alertmanagerAlert struct {
	Annotations struct {
		Summary string `json:"summary"`
		Runbook string `json:"runbook_url"`
	} `json:"annotations"`
}

// awaitAtAlertmanager waits until it holds so many active alerts that fit the matchers.
func awaitAtAlertmanager(t *testing.T, alertmanager *api.Client, want int, matchers ...string) (alerts []alertmanagerAlert) {
	t.Helper()
	await(t, func() error {
		body, err := alertmanager.Do(t.Context(), http.MethodGet, "/api/v2/alerts", url.Values{"filter": matchers})
		if err == nil {
			err = json.Unmarshal(body, &alerts)
		}
		if err == nil && len(alerts) != want {
			return fmt.Errorf("want %d alerts that fit %v: %s", want, matchers, body)
		}
		return err
	})
	return alerts
}

func TestAlertsTravelToARealAlertmanager(t *testing.T) {
	alertmanager := startAlertmanager(t, "route: {receiver: none}\nreceivers: [{name: none}]\n")
	statsdAddress := freeAddresses(t, 1)[0]
	s := newStack(t, setup{extra: testPool + fmt.Sprintf("alerts: {alertmanagers: [%q], statsd: %q, interval: 200ms, for: 0s}\n", alertmanager.URL, statsdAddress)})
	body, err := s.client.Do(t.Context(), http.MethodGet, "/api/v1/alerts", nil)
	require.NoError(t, err)
	require.JSONEq(t, `{"alerts": []}`, string(body))

	s.langfuse.Fail(1000, http.StatusUnauthorized)
	r := newRequest(1, "search", time.Second)
	untilNow := time.Since(spantest.Epoch) - r.call.End
	s.send(t, spantest.Traces(r.call.With(spantest.Attrs{"gen_ai.cost.total_cost": 0.0}).Later(untilNow), r.engine.Later(untilNow)))
	zero := awaitAtAlertmanager(t, alertmanager, 1, `alertname="ZeroSpend"`, `cause="gateway_price"`, `model="m"`)[0]
	require.Equal(t, s.client.URL+"/runbooks/ZeroSpend", zero.Annotations.Runbook)
	runbook, err := s.client.Do(t.Context(), http.MethodGet, "/runbooks/ZeroSpend", nil)
	require.NoError(t, err)
	require.Contains(t, string(runbook), "## Diagnosis")
	_, err = s.client.Do(t.Context(), http.MethodGet, "/runbooks/runbooks.go", nil)
	require.ErrorContains(t, err, "no alert has that name")
	require.InDelta(t, 1, s.metrics(t).sum("gputoll_alert", `name="ZeroSpend"`, `state="firing"`), 0)
	listed, err := s.client.Alerts(t.Context())
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(listed.Alerts, func(a alert.Alert) bool { return a.Summary == zero.Annotations.Summary }))

	statsd, err := net.Dial("udp", statsdAddress)
	require.NoError(t, err)
	defer statsd.Close()
	for _, step := range []struct{ depth, alerts int }{{5000, 1}, {0, 0}} {
		_, err = fmt.Fprintf(statsd, "langfuse.queue.otel_ingestion.depth:%d|g|#type:waiting,shard:all", step.depth)
		require.NoError(t, err)
		awaitAtAlertmanager(t, alertmanager, step.alerts, `queue="langfuse"`)
	}

	awaitAtAlertmanager(t, alertmanager, 1, `alertname="LangfuseRefusesKeys"`)
	awaitAtAlertmanager(t, alertmanager, 1, `queue="exporter"`, `component="langfuse"`)
	s.langfuse.Recover()
	awaitAtAlertmanager(t, alertmanager, 0, `alertname!="ZeroSpend"`)
	s.service.stop(t)
}

func TestAWebhookGetsWhatAlertmanagerWouldSendIt(t *testing.T) {
	t.Parallel()
	in, address := newInbox(t)
	alertmanager := startAlertmanager(t, fmt.Sprintf(
		"route: {receiver: gputoll, group_by: [alertname], group_wait: 0s}\nreceivers: [{name: gputoll, webhook_configs: [{url: %q}]}]\n", address+"/theirs"))
	s := newStack(t, setup{extra: fmt.Sprintf("alerts: {alertmanagers: [%q], webhooks: [{url: %q}], labels: {namespace: llm}}\n", alertmanager.URL, address+"/ours")})
	s.cli(t, "alerts", "test")
	var bodies [2]map[string]any
	for i, path := range []string{"/theirs", "/ours"} {
		require.NoError(t, json.Unmarshal([]byte(in.await(t, path, "TestAlert", 1)[0]), &bodies[i]))
		// These name the sender, and Alertmanager rounds times.
		bodies[i]["groupKey"], bodies[i]["externalURL"], bodies[i]["alerts"].([]any)[0].(map[string]any)["startsAt"] = "", "", ""
	}
	for field, value := range bodies[1] {
		require.Equal(t, bodies[0][field], value, field)
	}
	require.Len(t, bodies[1], 10)
}
