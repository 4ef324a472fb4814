package alert_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func TestEngineBacklogOutlastsAFailedScrape(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.engineWorks(0, 6)
		pass(interval)
		r.expect("QueueBacklog engine main vllm")
		r.serve("vllm")
		pass(interval)
		require.True(r.t, r.expect("QueueBacklog engine main vllm", "TargetDown main engine vllm")[0].Stale)
		r.engineWorks(0, 5)
		pass(interval)
		r.expect()
	})
}

func TestAFixedPoolWithTooFewReplicas(t *testing.T) {
	withRig(t, options{pool: ledgertest.Pool + "    gpus_per_replica: 2\n    changes: [{from: 2026-11-02, gpus: 2}]\n", interval: time.Hour}, func(r *rig) {
		require.Contains(r.t, r.expect("ReplicaMismatch main")[0].Summary, "billed for 2 replicas, and the scrape finds 1")
		pass(25 * time.Hour)
		r.expect()
	})
}

func TestGatewayBacklogOutlastsAFailedScrape(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		const backlog = "QueueBacklog gateway redis_daily_spend_update_queue litellm"
		r.serve("litellm", `litellm_redis_daily_spend_update_queue_size{pid="1"} 501`, "litellm_pod_lock_manager_size 9000")
		pass(interval)
		r.expect(backlog)
		r.serve("litellm")
		pass(interval)
		r.expect(backlog, "TargetDown gateway litellm")
		r.serve("litellm", `litellm_redis_daily_spend_update_queue_size{pid="1"} 300`, `litellm_redis_daily_spend_update_queue_size{pid="2"} 300`)
		pass(interval)
		r.expect()
	})
}

func (r *rig) exporterHolds(bytes, sent int) {
	r.serve("collector", fmt.Sprintf(`otelcol_exporter_queue_size{exporter="langfuse"} %d`, bytes),
		fmt.Sprintf(`otelcol_exporter_queue_capacity{exporter="langfuse"} %d`, 1<<30), fmt.Sprintf(`otelcol_exporter_sent_spans_total{exporter="langfuse"} %d`, sent))
	pass(interval)
}

func TestExporterBacklog(t *testing.T) {
	const backlog = "QueueBacklog exporter langfuse collector"
	for name, c := range map[string]struct {
		size, sent func(step int) int
		summary    string
	}{
		"stuck":   {func(int) int { return 100 }, func(int) int { return 5 }, "has sent nothing for 2m"},
		"growing": {func(step int) int { return step << 20 }, func(step int) int { return step }, "full in 4h14m"},
		"high":    {func(int) int { return 600 << 20 }, func(step int) int { return step }, "59% full"},
		"busy":    {func(step int) int { return (1 + step%3) << 22 }, func(step int) int { return step }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, options{}, func(r *rig) {
				for step := 1; step <= 9; step++ {
					r.exporterHolds(c.size(step), c.sent(step))
				}
				if c.summary == "" {
					r.expect()
					return
				}
				require.Contains(r.t, r.expect(backlog)[0].Summary, c.summary)
				r.serve("collector")
				pass(interval)
				r.expect(backlog, "TargetDown collector collector")
				r.exporterHolds(0, 1000)
				r.expect()
			})
		})
	}
}

func TestABacklogNamesItsOwnDestination(t *testing.T) {
	for exporter, want := range map[string]string{
		"llm_usage": "cost service", "langfuse/project:a": "Langfuse", "llm_forward/eu": "trace collector", "otlp_grpc/tempo": "queues.otlp_bytes", "kafka": "exporter's destination",
	} {
		withRig(t, options{}, func(r *rig) {
			r.serve("collector", fmt.Sprintf(`otelcol_exporter_queue_size{exporter=%q} 9`, exporter), fmt.Sprintf(`otelcol_exporter_queue_capacity{exporter=%q} 10`, exporter))
			pass(interval)
			require.Contains(r.t, r.expect("QueueBacklog exporter " + exporter + " collector")[0].Fix, want)
		})
	}
}

func TestDroppedDataCountsOnlyNewLosses(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.expect()
		r.serve("collector", `otelcol_llm_correlate_spans{outcome="shed"} 9`, `otelcol_llm_correlate_spans{outcome="released"} 900`,
			`otelcol_langfuse_refused_spans{project="default",reason="queue_full"} 4`)
		pass(interval)
		require.Contains(r.t, r.expect("DataDropped correlator_shed collector", "DataDropped langfuse_refused queue_full collector")[0].Summary, "shed 2 spans")
		pass(window + interval)
		r.expect()
		r.serve("collector", `otelcol_llm_correlate_spans{outcome="shed"} 1`) // after a restart
		pass(interval)
		r.expect("DataDropped correlator_shed collector")
	})
}

func TestEveryKindOfLossRaisesDataDropped(t *testing.T) {
	for series, want := range map[string]string{
		`otelcol_langfuse_refused_spans{class="healthy",project="default",reason="queue_reserved"}`: "langfuse_refused queue_reserved",
		`otelcol_langfuse_refused_spans{class="priority",project="default",reason="disk_low"}`:      "langfuse_refused disk_low",
		`otelcol_langfuse_dropped_dead_letters{cause="store_full"}`:                                 "dead_letters_dropped store_full",
		`otelcol_llm_forward_dropped_spans{reason="queue_full"}`:                                    "edge_dropped queue_full",
		`otelcol_llm_ingest_refused_requests{reason="too_large"}`:                                   "export_too_large",
		`otelcol_llm_ingest_refused_requests{reason="busy"}`:                                        "receiver_busy",
		`otelcol_llm_kafka_dropped_spans{reason="too_large"}`:                                       "kafka_dropped too_large",
		`otelcol_llm_kafka_lost_records{reason="expired"}`:                                          "kafka_lost expired",
		`otelcol_llm_storage_damaged_records`:                                                       "queue_damaged",
		`otelcol_llm_correlate_damaged_records`:                                                     "correlator_damaged",
	} {
		withRig(t, options{}, func(r *rig) {
			r.expect()
			r.serve("collector", series+" 1")
			pass(interval)
			r.expect("DataDropped " + want + " collector")
		})
	}
}

func TestRefusedKeysResolveWithTheFirstSuccess(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		answers := func(ok, unauthorized int) {
			r.serve("collector", fmt.Sprintf(`otelcol_langfuse_responses{project="default",status="ok"} %d`, ok),
				fmt.Sprintf(`otelcol_langfuse_responses{project="default",status="unauthorized"} %d`, unauthorized))
			pass(interval)
		}
		answers(50, 1)
		r.expect("LangfuseRefusesKeys default collector")
		answers(51, 2)
		r.expect()
	})
}

func TestThisProcessIsReadFromItsRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "gputoll_ledger_set_aside_total"}, []string{"reason"}).WithLabelValues("impossible_time").Inc()
		engine := alert.NewEngine(alert.Settings{Interval: interval}, quiet, alert.Collectors("pipeline", alert.Gathered(registry), window))
		registry.MustRegister(engine)
		background(t, engine.Run)
		require.Equal(t, alert.Critical, expect(t, engine, "DataDropped ledger_set_aside impossible_time")[0].Severity)
	})
}

// datagrams is a connection that delivers what is sent on it.
type datagrams struct {
	net.PacketConn
	sent chan string
}

func (d datagrams) ReadFrom(buffer []byte) (int, net.Addr, error) {
	if text, open := <-d.sent; open {
		return copy(buffer, text), nil, nil
	}
	return 0, nil, net.ErrClosed
}

func (d datagrams) Close() error { close(d.sent); return nil }

func TestLangfuseBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog, depth = "QueueBacklog langfuse otel_ingestion", "langfuse.queue.otel_ingestion.depth:"
		queue, conn := &alert.LangfuseQueue{}, datagrams{sent: make(chan string)}
		engine := alert.NewEngine(alert.Settings{Interval: interval}, quiet, queue.Check(1000))
		background(t, engine.Run, func(ctx context.Context) { queue.Serve(ctx, conn) })
		conn.sent <- strings.Join([]string{
			depth + "9000|g|#type:failed,shard:all", depth + "9000|g|#type:waiting,shard:otel-ingestion-queue-1", depth + "9000|c|#type:waiting",
			depth + "NaN|g|#type:waiting", depth + "-1|g|#type:waiting", depth, "\xff|||", "langfuse.queue.ingestion.depth:9000|g|#type:waiting",
		}, "\n")
		pass(interval)
		expect(t, engine)
		require.Empty(t, exposed(t, queue))

		conn.sent <- "other:1|c\n" + depth + "1001|g|#env:prod,type:waiting,shard:all,unit:records|c:abc\n"
		pass(interval)
		expect(t, engine, backlog)
		require.Contains(t, exposed(t, queue), `gputoll_langfuse_queue_depth{queue="otel_ingestion"} 1001`)

		pass(time.Minute)
		expect(t, engine, backlog, "TargetDown langfuse")
		require.Empty(t, exposed(t, queue))

		conn.sent <- depth + "2000:3|g|#type:waiting,shard:all"
		pass(interval)
		expect(t, engine)
	})
}

func TestADomainThatLagsAndACollectorOutsideItsGroupAreBacklogs(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.serve("collector", `otelcol_llm_kafka_group_member 1`, `otelcol_llm_kafka_lag{domain="eu"} 300`, `otelcol_llm_kafka_lag{domain="us"} 45`)
		pass(interval)
		require.Contains(r.t, r.expect("QueueBacklog kafka eu collector")[0].Summary, "domain eu are 5m behind")
		r.serve("collector", `otelcol_llm_kafka_group_member 0`)
		pass(interval)
		r.expect("QueueBacklog kafka collector")
		r.serve("collector", `otelcol_llm_kafka_group_member 1`)
		pass(interval)
		r.expect()
	})
}
