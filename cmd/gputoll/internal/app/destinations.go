package app

import (
	"strings"

	"go.opentelemetry.io/collector/config/configtls"

	"github.com/gputoll/gputoll/internal/config"
)

// addOTLP adds the exporters of the list otlp, and returns the ids of those that take the sampled traces and of those that take all.
func addOTLP(cfg *config.Config, exporters section) (sampled, all []any) {
	for i, destination := range cfg.OTLP {
		headers := section{}
		for name, value := range destination.Headers {
			headers[name] = text(value)
		}
		exporter := section{
			"headers": headers, "timeout": "30s",
			"retry_on_failure": section{"initial_interval": "1s", "max_elapsed_time": "0s"},
			"sending_queue": section{
				"storage": "llm_storage", "sizer": "bytes", "queue_size": int64(cfg.Queues.OTLPBytes), "num_consumers": 4,
				"batch": section{"sizer": "bytes", "min_size": 1 << 20, "flush_timeout": "1s"},
			},
		}
		address := destination.URL()
		exporter["tls"] = section{"insecure": true}
		if address.Scheme == "https" {
			secure, _ := cfg.OTLPClientTLS(i) // a start has checked the files, and validate does without them
			exporter["tls"] = clientTLS(secure)
		}
		// The id names the queue on disk.
		id := "otlp_http/" + destination.ID()
		if destination.GRPC() {
			id, exporter["endpoint"] = "otlp_grpc/"+destination.ID(), text(address.Host)
		} else {
			exporter["endpoint"] = text(strings.TrimSuffix(strings.TrimRight(address.String(), "/"), "/v1/traces"))
		}
		if exporters[id] = exporter; destination.TakesAll() {
			all = append(all, id)
		} else {
			sampled = append(sampled, id)
		}
	}
	return sampled, all
}

func clientTLS(secure configtls.ClientConfig) section {
	return section{
		"ca_pem": text(secure.CAPem), "include_system_ca_certs_pool": secure.IncludeSystemCACertsPool,
		"cert_file": text(secure.CertFile), "key_file": text(secure.KeyFile), "reload_interval": secure.ReloadInterval.String(),
	}
}

// addTraceBranch adds the pipelines behind the connector forward. Where a destination takes all traces, the sampler comes after a fork.
func addTraceBranch(pipelines, connectors section, sampled, all []any) {
	pipeline := func(from string, to []any, processors ...any) section {
		connectors[from] = section{}
		return section{"receivers": []any{from}, "processors": processors, "exporters": to}
	}
	if len(all) == 0 {
		pipelines["traces/langfuse"] = pipeline("forward", sampled, "llm_correlate", "llm_tail_sampling", "llm_cost")
		return
	}
	if len(sampled) > 0 {
		all = append(all, "forward/sampled")
		pipelines["traces/langfuse"] = pipeline("forward/sampled", sampled, "llm_tail_sampling")
	}
	pipelines["traces/all"] = pipeline("forward", all, "llm_correlate", "llm_cost")
}
