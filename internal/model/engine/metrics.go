package engine

import (
	"slices"
	"strings"
)

// Metrics are the names of an engine's Prometheus series, and how it is made to report.
type Metrics struct {
	// Prefixes begin every name. Some versions write an underscore for the colon.
	Prefixes                             []string
	Input, Output, Requests, Preemptions Counter
	// LateCounters is set when a counter has no series until its first request ends.
	LateCounters bool
	// These gauges list their newest name first.
	Waiting, Running, KVCache []string
	// RankLabel tells data-parallel ranks apart, whose gauges add up. Any further label repeats a gauge or divides it, so the largest counts.
	RankLabel string
	// CacheSize is a gauge of the tokens that one rank's KV cache holds. With CacheLabels, they are the first product of its labels that it has.
	CacheSize   string
	CacheLabels [][]string
	Setup       Setup
}

// Counter is a counter's name without _total.
type Counter struct {
	Name string
	// Histogram is set when the counter rises while a request runs. It takes the request's share when that ends, unless it was aborted.
	Histogram string
}

// ModelLabel names the served model in every engine's series.
const ModelLabel = "model_name"

// ReplicaLabels tell apart the replicas that share the page of a Ray node. Older versions have only the second.
// Ray leaves out a series until it has a value above zero.
var ReplicaLabels = []string{"ReplicaId", "WorkerId"}

var vllmMetrics = Metrics{
	Prefixes: []string{"vllm:", rayPrefix + "vllm:"},
	Input:    Counter{"prompt_tokens", "request_prompt_tokens"}, Output: Counter{"generation_tokens", "request_generation_tokens"},
	Requests: Counter{Name: "request_success"}, Preemptions: Counter{Name: "num_preemptions"},
	Waiting: []string{"num_requests_waiting"}, Running: []string{"num_requests_running"},
	KVCache:   []string{"kv_cache_usage_perc", "gpu_cache_usage_perc"},
	RankLabel: "engine",
	CacheSize: "cache_config_info", CacheLabels: [][]string{{"kv_cache_size_tokens"}, {"num_gpu_blocks", "block_size"}},
	Setup: Setup{Metrics: "without --disable-log-stats", Tracing: "with --otlp-traces-endpoint"},
}

var sglangMetrics = Metrics{
	Prefixes: []string{"sglang:"},
	Input:    Counter{Name: "prompt_tokens"}, Output: Counter{Name: "generation_tokens"},
	Requests: Counter{Name: "num_requests"}, Preemptions: Counter{Name: "num_retracted_requests"},
	LateCounters: true,
	Waiting:      []string{"num_queue_reqs"}, Running: []string{"num_running_reqs"}, KVCache: []string{"token_usage"},
	RankLabel: "dp_rank",
	CacheSize: "max_total_num_tokens",
	Setup:     Setup{Metrics: "with --enable-metrics", Tracing: "with --enable-trace and --otlp-traces-endpoint", Service: "sglang"},
}

// Serving returns the engines that run models themselves, and so count tokens.
func Serving() []*Engine {
	return slices.DeleteFunc(slices.Clone(All), func(e *Engine) bool { return len(e.Metrics.Prefixes) == 0 })
}

// OfMetric returns the engine that exports a metric, or nil.
func OfMetric(name string) *Engine {
	return find(func(e *Engine) bool {
		return slices.ContainsFunc(e.Metrics.Prefixes, func(prefix string) bool {
			return strings.HasPrefix(name, prefix) || strings.HasPrefix(name, strings.ReplaceAll(prefix, ":", "_"))
		})
	})
}

// Names returns each name under each prefix.
func (m *Metrics) Names(names ...string) (full []string) {
	for _, name := range names {
		for _, prefix := range m.Prefixes {
			full = append(full, prefix+name)
		}
	}
	return full
}
