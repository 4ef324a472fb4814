package alert

import (
	"maps"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Describe implements prometheus.Collector. It describes nothing, because each alert has its own label names.
func (*Engine) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Engine) Collect(out chan<- prometheus.Metric) {
	if !e.speaks() {
		return
	}
	if !e.isFollowing() {
		desc := prometheus.NewDesc("gputoll_alerts_evaluated_timestamp_seconds", "When the alert check that is furthest behind last ran.", nil, e.addedLabels())
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(e.evaluated().Unix()))
	}
	for _, alert := range e.Alerts() {
		labels := e.flatLabels(&alert)
		labels["name"], labels["state"], labels["runbook"] = string(alert.Name), string(alert.State), alert.Runbook
		desc := prometheus.NewDesc("gputoll_alert", "1 for each alert that is pending or firing.", nil, labels)
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, 1)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}

func (e *Engine) addedLabels() prometheus.Labels {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.labels
}

// flatLabels are the labels that Prometheus and Alertmanager have in common. Both refuse invalid UTF-8.
func (e *Engine) flatLabels(a *Alert) prometheus.Labels {
	labels := prometheus.Labels{"severity": string(a.Severity)}
	maps.Copy(labels, e.addedLabels())
	for _, label := range a.Labels.List() {
		labels[label.Name] = strings.ToValidUTF8(label.Value, "\uFFFD")
	}
	return labels
}
