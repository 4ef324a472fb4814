package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// A second collector plays Tempo or Jaeger. Both are awaited through health_check.
func TestTheStockPartsFilterTransformAuthenticateAndExport(t *testing.T) {
	t.Parallel()
	tempo := newExampleCollector(t, "edge", nil,
		"exporters::debug::verbosity: detailed", "service::pipelines::traces: {processors: [], exporters: [debug]}",
		"extensions::bearertokenauth::token: for-tempo", "service::extensions: [llm_ingest, bearertokenauth, health_check]",
		"receivers::otlp::protocols::grpc::auth::authenticator: bearertokenauth")
	tempo.launch(t)
	front := newExampleCollector(t, "edge", []string{"TEMPO=" + tempo.otlpGRPC}, `
extensions:
  basicauth: {htpasswd: {inline: "gateway:secret"}}
receivers:
  otlp: {protocols: {http: {auth: {authenticator: basicauth}}}}
processors:
  filter: {trace_conditions: ['span.name == "auth"']}
  transform: {trace_statements: ['set(span.attributes["region"], "eu-south")']}
exporters:
  otlp_grpc: {endpoint: "${env:TEMPO}", tls: {insecure: true}, headers: {authorization: Bearer for-tempo}}
service:
  extensions: [llm_ingest, basicauth, health_check]
  pipelines:
    traces: {processors: [memory_limiter, filter, transform], exporters: [otlp_grpc]}
`)
	front.launch(t)

	r := newRequest(1, "search", time.Second)
	td := spantest.Traces(r.auth, r.engine)
	require.Equal(t, http.StatusUnauthorized, front.offerOnce(t, td))
	require.NoError(t, replay.Sender{URL: "http://gateway:secret@" + front.otlpHTTP + "/v1/traces", HTTP: http.DefaultClient}.Send(t.Context(), td))
	tempo.awaitCounted(t, 1, "otelcol_receiver_accepted_spans")
	tempo.collector.stop(t)
	assert.Contains(t, tempo.collector.output(), "llm_request")
	assert.Contains(t, tempo.collector.output(), "region: Str(eu-south)")
}
