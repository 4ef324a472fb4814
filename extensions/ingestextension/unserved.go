package ingestextension

import (
	"encoding/json"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const unservedMessage = "This is gputoll, which takes only spans. Set the Langfuse SDK's base URL to Langfuse itself, " +
	"and give the SDK a span exporter that points here: see docs/rollout.md."

// refuseUnserved answers and counts a request for a part of Langfuse's API other than OTLP.
// The SDKs send scores and media in the background, so an application may never notice that they are lost.
func (e *ingest) refuseUnserved(w http.ResponseWriter, r *http.Request) bool {
	_, route, isAPI := strings.Cut(r.URL.Path, "/api/public/")
	if !isAPI || strings.HasPrefix(route, "otel/") {
		return false
	}
	e.telemetry.LlmIngestUnservedRequests.Add(r.Context(), 1, metric.WithAttributes(attribute.String("kind", kindOf(route))))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": unservedMessage}) // fails only when the client has gone
	return true
}

func kindOf(route string) string {
	first, rest, _ := strings.Cut(route, "/")
	if len(first) == 2 && first[0] == 'v' {
		first, _, _ = strings.Cut(rest, "/")
	}
	switch first {
	case "prompts", "scores", "media", "ingestion", "projects":
		return first
	case "datasets", "dataset-items", "dataset-run-items":
		return "datasets"
	}
	return "other"
}
