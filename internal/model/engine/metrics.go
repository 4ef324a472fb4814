package engine

// Metrics are the names of an engine's Prometheus series.
type Metrics struct{}

var vllmMetrics, sglangMetrics Metrics
