package engine

import (
	"slices"
	"strings"
)

// Setup is how an engine has to be started.
type Setup struct {
	// Metrics and Tracing complete the sentence "Start it ...".
	Metrics, Tracing string
	// Service is the service name that it sets over OTEL_SERVICE_NAME, if it does.
	Service string
}

const rayPrefix = "ray_"

// routerPrefixes begin the metrics of llm-d's router, and of the Gateway API Inference Extension that it grew from.
var routerPrefixes = []string{"llm_d_", "inference_pool_", "inference_objective_", "inference_extension_"}

// SamplerAdvice says why an engine that traces can still miss requests.
const SamplerAdvice = "Give every engine OTEL_TRACES_SAMPLER=always_on: by default llm-d's endpoint picker samples a tenth of the requests."

// TracingAdvice says how each engine is made to send spans.
func TracingAdvice() string { return startEach(func(s Setup) string { return s.Tracing }) }

func startEach(how func(Setup) string) string {
	var parts []string
	for _, e := range Serving() {
		parts = append(parts, e.Name+" "+how(e.Metrics.Setup))
	}
	return "Start " + strings.Join(parts, ", or ") + "."
}

// ExplainPage says why a /metrics page with these names has no token counters, and what to change.
func ExplainPage(names []string) (problem, fix string) {
	has := func(prefixes ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return hasAnyPrefix(name, prefixes) })
	}
	const repoint = "Point the pool's metrics at each engine's own /metrics."
	if i := slices.IndexFunc(names, func(name string) bool { return OfMetric(name) != nil }); i >= 0 {
		e := OfMetric(names[i])
		return "its answer lacks " + e.Name + "'s token counters", repoint + " Start " + e.Name + " " + e.Metrics.Setup.Metrics + "."
	}
	switch {
	case has(routerPrefixes...):
		return "it is llm-d's endpoint picker or another part of its router, and no engine",
			repoint + " A headless Service over the InferencePool's pods lists them, as dns+http://NAME:PORT/metrics."
	case has(rayPrefix):
		return "it is a Ray node without an engine's metrics", "List only the nodes that run a replica in the pool's metrics, and set log_engine_metrics: true in Ray Serve's LLMConfig."
	}
	return "its answer has no known engine's metrics", repoint + " " + startEach(func(s Setup) string { return s.Metrics })
}
