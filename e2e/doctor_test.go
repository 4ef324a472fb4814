package e2e

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

func TestInitWritesAValidFileThatPricesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gputoll.yaml")
	for _, flags := range [][]string{nil, {"--content", "drop"}, {"--content", "drop", "--baseline", "10"}} {
		output, err := gputoll(t, append([]string{"init", path}, flags...)...)
		require.Error(t, err)
		assert.Contains(t, output, "--baseline")
		assert.NoFileExists(t, path)
	}
	output, err := gputoll(t, "init", path, "--content", "keep", "--baseline", "0")
	require.NoError(t, err, output)
	assert.Contains(t, output, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096")
	output, err = gputoll(t, "validate", path)
	require.NoError(t, err, output)
	assert.Contains(t, output, "No pools are configured")

	again := []string{"init", path, "--content", "drop", "--baseline", "0.5"}
	output, err = gputoll(t, again...)
	require.Error(t, err)
	assert.Contains(t, output, "--force")
	choices := func() string {
		cfg, err := config.Load(path)
		require.NoError(t, err)
		return fmt.Sprintf("%s %v", cfg.Content, cfg.Sampling.Baseline)
	}
	assert.Equal(t, "keep 0", choices())
	_, err = gputoll(t, append(again, "--force")...)
	require.NoError(t, err)
	assert.Equal(t, "drop 0.5", choices())

	// The commented lines are refused as they stand, and complete once they are filled in.
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	uncommented := regexp.MustCompile(`(?m)^# (  |usd_rate:|\w+:$)`).ReplaceAllString(string(text), "$1")
	uncommented = regexp.MustCompile(`\$\{env:\w+\}|ENGINE_METRICS_URL`).ReplaceAllString(uncommented, "http://127.0.0.1:1")
	output, err = gputoll(t, "validate", writeFile(t, "unfilled.yaml", uncommented))
	require.Error(t, err)
	assert.Contains(t, output, "cost_per_gpu_hour")
	filled := regexp.MustCompile(`[A-Z]+(_[A-Z]+)+`).ReplaceAllString(strings.Replace(uncommented, "FIRST_DAY_AS_YYYY-MM-DD", "2020-01-01", 1), "2")
	output, err = gputoll(t, "validate", writeFile(t, "filled.yaml", filled))
	require.NoError(t, err, output)
	assert.Equal(t, "The configuration is valid.\n", output)
}

// doctorConfig is the stack's configuration with a gateway added.
func doctorConfig(t *testing.T, s *stack, gateway, key string) string {
	t.Helper()
	text, err := os.ReadFile(s.configFile)
	require.NoError(t, err)
	return writeFile(t, "doctor.yaml", fmt.Sprintf("%s\nlitellm: {url: %q, key: %q}\n", text, gateway, key))
}

// finding is an entry of gputoll doctor --json.
type finding struct{ Check, Status, Summary, Fix string }

// runDoctor returns the last finding of each check, and whether the command failed.
func runDoctor(t *testing.T, args ...string) (findings map[string]finding, failed bool) {
	t.Helper()
	output, err := gputoll(t, append([]string{"doctor", "--json"}, args...)...)
	var report struct{ Findings []finding }
	require.NoError(t, json.NewDecoder(strings.NewReader(output)).Decode(&report), output)
	t.Log(output)
	assert.NotContains(t, output, secretKey)
	findings = make(map[string]finding)
	for _, finding := range report.Findings {
		findings[finding.Check] = finding
	}
	return findings, err != nil
}

// sendAt sends a span that starts at a time rather than at spantest.Epoch. A trace id in hex replaces its own.
func sendAt(t *testing.T, s *stack, span spantest.Span, start time.Time, traceID string) {
	span.Start, span.End = start.Sub(spantest.Epoch), start.Sub(spantest.Epoch)+span.End-span.Start
	td := spantest.Traces(span)
	if id, _ := hex.DecodeString(traceID); len(id) > 0 {
		td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).SetTraceID(pcommon.TraceID(id))
	}
	assert.NoError(t, replay.Sender{URL: "http://" + s.otlpHTTP + "/v1/traces", HTTP: http.DefaultClient}.Send(t.Context(), td))
}

func TestDoctorFollowsItsProbeThroughATinyBaseline(t *testing.T) {
	s := newStack(t, setup{baseline: "0.0001"})
	earlier := newRequest(1, "search", time.Second)
	sendAt(t, s, earlier.call, time.Now().Add(-time.Minute), "")
	sendAt(t, s, earlier.engine, time.Now().Add(-time.Minute), "")
	await(t, func() error {
		found, err := s.client.Find(t.Context(), "chatcmpl-1x")
		if err == nil && (len(found.Requests) != 1 || found.Requests[0].MatchRule != match.ByResponseID) {
			return errors.New("the earlier call is not yet whole in the ledger")
		}
		return err
	})

	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"data": [{"model_name": "chat", "litellm_params": {"model": "hosted_vllm/m"}}]}`)
			return
		}
		probe := newRequest(2, "search", time.Second)
		probe.engine.Resource = spantest.Attrs{"service.name": "vllm-a"}
		sendAt(t, s, probe.call, time.Now().Add(-time.Second), r.Header.Get("Traceparent")[3:35])
		sendAt(t, s, probe.engine, time.Now().Add(-time.Second), "")
		fmt.Fprint(w, `{"id": "chatcmpl-2x"}`)
	}))
	defer gateway.Close()
	file := doctorConfig(t, s, gateway.URL, "sk-gateway")

	output, err := gputoll(t, "doctor", "--config", file, "--litellm-config", writeFile(t, "litellm.yaml", "litellm_settings: {success_callback: [langfuse]}"))
	require.Error(t, err)
	assert.Regexp(t, `problem +file.callbacks +The legacy langfuse callback.*\n +-> Remove langfuse from litellm_settings.success_callback`, output)
	assert.Regexp(t, `ok +ledger.engines`, output)
	assert.Regexp(t, `warning +ledger.names`, output)

	findings, failed := runDoctor(t, "--config", file, "--probe")
	assert.False(t, failed)
	for _, check := range []string{"gputoll", "langfuse", "probe.gateway", "probe.ledger", "probe.engine", "probe.price", "probe.langfuse"} {
		assert.Equal(t, "ok", findings[check].Status, check)
	}
	assert.Contains(t, findings["probe.price"].Summary, "0.0007 EUR")
	assert.Contains(t, findings["probe.langfuse"].Summary, "0.00077 USD")
}

func TestDoctorReportsAnInvalidConfiguration(t *testing.T) {
	findings, failed := runDoctor(t, "--config", writeFile(t, "gputoll.yaml", "contnet: keep"))
	assert.True(t, failed)
	assert.Contains(t, findings["config"].Summary, "contnet")
	assert.Equal(t, "unchecked", findings["all"].Status)
}
