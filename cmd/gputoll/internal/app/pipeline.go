package app

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sampling"
)

// This file translates gputoll's configuration into the Collector's, whose
// form is untyped. examples/otelcol.yaml is the same pipeline written by hand.

type section = map[string]any

// maxRequestMiB is llm_ingest's limit, for the receiver. LiteLLM's default batch has 69 MiB when prompts have 560 KB.
const maxRequestMiB = 128

type costService struct {
	endpoint string
	token    configopaque.String
}

// text keeps the Collector from expanding ${...} in a value a second time.
func text[T ~string](value T) string { return strings.ReplaceAll(string(value), "$", "$$") }

func list[T, U any](items []T, convert func(T) U) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func pipelineConfig(cfg *config.Config, service costService) section {
	in := func(name string) string { return text(filepath.Join(cfg.DataDir, name)) }
	queue := func(budget config.ByteSize) section {
		return section{"storage": "llm_storage", "queue_size": int64(budget)}
	}
	processors := section{
		"llm_normalize":    section{},
		"llm_service_name": serviceNames(cfg),
		"llm_redact":       redaction(cfg),
	}
	exporters := section{
		"llm_usage": section{"endpoint": service.endpoint, "token": text(service.token), "sending_queue": queue(cfg.Queues.UsageBytes)},
	}
	intake := section{
		"receivers":  []any{"otlp"},
		"processors": []any{"llm_normalize", "llm_service_name", "llm_redact"},
		"exporters":  []any{"llm_usage"},
	}
	pipelines, connectors := section{"traces/intake": intake}, section{}
	sampled, all := addOTLP(cfg, exporters)
	if cfg.Langfuse.Host != "" {
		exporters["langfuse"], sampled = langfuse(cfg, queue(cfg.Queues.LangfuseBytes)), append(sampled, "langfuse")
	}
	if len(sampled)+len(all) > 0 {
		correlate := cfg.Correlate
		processors["llm_correlate"] = section{
			"directory": in("correlate"), "fsync": cfg.Queues.Fsync, "grace": correlate.Grace.String(),
			"max_call_duration": correlate.MaxCallDuration.String(),
			"max_bytes":         int64(correlate.MaxBytes), "max_memory_bytes": int64(correlate.MaxMemoryBytes),
			"min_free_bytes": int64(cfg.Queues.MinFreeBytes), "sampler_follows": len(all) == 0,
		}
		processors["llm_tail_sampling"] = tailSampling(cfg, in("sampling"))
		processors["llm_cost"] = section{"endpoint": service.endpoint, "token": text(service.token), "directory": in("rates")}
		intake["exporters"] = []any{"llm_usage", "forward"}
		addTraceBranch(pipelines, connectors, sampled, all)
	}
	return section{
		"extensions": section{
			"llm_ingest":  ingest(cfg),
			"llm_storage": section{"directory": in("queues"), "fsync": cfg.Queues.Fsync},
		},
		"receivers": section{"otlp": section{"protocols": protocols(cfg)}}, "processors": processors,
		"exporters": exporters, "connectors": connectors,
		"service": section{"extensions": []any{"llm_storage", "llm_ingest"}, "pipelines": pipelines},
	}
}

func protocols(cfg *config.Config) section {
	enabled := section{}
	add := func(name, address string, certificate *config.Certificate, settings section) {
		if address == "" {
			return
		}
		settings["endpoint"], enabled[name] = text(address), settings
		settings["middlewares"] = []any{section{"id": "llm_ingest"}}
		if certificate != nil {
			settings["tls"] = section{
				"cert_file": text(certificate.CertFile), "key_file": text(certificate.KeyFile), "client_ca_file": text(certificate.ClientCAFile),
				"reload_interval": config.CertificateReload.String(),
			}
		}
		if len(cfg.Auth.Ingest) > 0 {
			settings["auth"] = section{"authenticator": "llm_ingest"}
		}
	}
	add("grpc", cfg.Listen.OTLPGRPC, cfg.TLS.OTLPGRPC, section{"max_recv_msg_size_mib": maxRequestMiB})
	add("http", cfg.Listen.OTLPHTTP, cfg.TLS.OTLPHTTP, section{
		"max_request_body_size":  maxRequestMiB << 20,
		"compression_algorithms": []any{}, // llm_ingest decompresses, within its budget
	})
	return enabled
}

func teamsWithLangfuse(cfg *config.Config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Teams)), func(id string) bool { return cfg.Teams[id].Langfuse == nil })
}

func keyPair(project config.Langfuse) section {
	return section{"public_key": text(project.PublicKey), "secret_key": text(project.SecretKey)}
}

func ingest(cfg *config.Config) section {
	pairs := list(teamsWithLangfuse(cfg), func(team string) section { return keyPair(cfg.LangfuseFor(team)) })
	if cfg.Langfuse.Host != "" {
		pairs = append(pairs, keyPair(cfg.Langfuse))
	}
	return section{"tokens": list(cfg.Auth.Ingest, text), "key_pairs": pairs}
}

func langfuse(cfg *config.Config, queue section) section {
	exporter := keyPair(cfg.Langfuse)
	exporter["make_root"] = cfg.Langfuse.MakeRoot
	exporter["host"], exporter["sending_queue"] = text(cfg.Langfuse.Host), queue
	exporter["directory"] = text(filepath.Join(cfg.DataDir, "dead-letters"))
	exporter["dead_letter_bytes"], exporter["min_free_bytes"] = int64(cfg.Queues.DeadLetterBytes), int64(cfg.Queues.MinFreeBytes)
	secure, _ := cfg.LangfuseTLS() // a start has checked the files, and validate does without them
	exporter["tls"] = clientTLS(secure)
	exporter["projects"] = list(teamsWithLangfuse(cfg), func(team string) section {
		project := keyPair(cfg.LangfuseFor(team))
		project["name"], project["teams"], project["host"] = projectName(team), []any{text(team)}, text(cfg.LangfuseFor(team).Host)
		project["make_root"] = cfg.LangfuseFor(team).MakeRoot
		return project
	})
	return exporter
}

func serviceNames(cfg *config.Config) section {
	var rules []any
	for _, rule := range cfg.ServiceNames {
		attributes := section{}
		for key, pattern := range rule.Attributes {
			attributes[key] = text(pattern)
		}
		rules = append(rules, section{"name": text(rule.Name), "address": text(rule.Address), "attributes": attributes})
	}
	return section{"rules": rules}
}

func redaction(cfg *config.Config) section {
	teams := section{}
	for id, team := range cfg.Teams {
		if team.Content != "" {
			teams[id] = string(team.Content)
		}
	}
	return section{"content": string(cfg.Content), "teams": teams}
}

func tailSampling(cfg *config.Config, directory string) section {
	policy, teams := cfg.SamplingPolicy(), section{}
	for id, baseline := range policy.Teams {
		teams[id] = baseline
	}
	return section{
		"directory": directory, "baseline": policy.Baseline, "teams": teams, "slow": limits(policy.Slow),
		"keep_background": cfg.Sampling.KeepBackground,
		"models": list(policy.Models, func(m sampling.ModelLimits) section {
			return section{"model": text(m.Model), "slow": limits(m.Slow)}
		}),
	}
}

func limits(l sampling.Limits) section {
	set := section{}
	for key, limit := range map[string]*time.Duration{
		"duration": l.Duration, "time_to_first_token": l.TimeToFirstToken, "time_per_output_token": l.TimePerOutputToken, "queue": l.Queue,
	} {
		if limit != nil {
			set[key] = limit.String()
		}
	}
	return set
}

// projectName names a team's queue on disk, so it must not change. The checksum keeps unlike ids apart.
func projectName(team string) string {
	const maxLength = 40
	plain := notPlain.ReplaceAllString(team, "_")
	if plain == team && len(team) <= maxLength {
		return "team-" + team
	}
	return fmt.Sprintf("team-%.*s-%08x", maxLength, plain, crc32.ChecksumIEEE([]byte(team)))
}

var notPlain = regexp.MustCompile(`[^a-zA-Z0-9_-]`)
