package kafkaexporter

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gputoll/gputoll/exporters/internal/longvalues"
	"github.com/gputoll/gputoll/exporters/kafkaexporter/internal/metadatatest"
	"github.com/gputoll/gputoll/extensions/storageextension"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
	"github.com/gputoll/gputoll/internal/transport/kafka"
)

var diskID = component.MustNewID("disk")

type host map[component.ID]component.Component

func (h host) GetExtensions() map[component.ID]component.Component { return h }

type rig struct {
	t       *testing.T
	config  *Config
	dir     string
	metrics *componenttest.Telemetry
	logs    *observer.ObservedLogs
	exporter.Traces
	stop func()
}

func validConfig(brokers ...string) *Config {
	config := newDefaultConfig().(*Config)
	config.Client.Brokers, config.Client.TLS.Insecure, config.Queue.Get().StorageID = brokers, true, &diskID
	return config
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return &rig{t: t, config: validConfig(cluster.ListenAddrs()...), dir: t.TempDir()}
}

func (r *rig) start() {
	require.NoError(r.t, r.config.Validate())
	ctx, factory := context.Background(), storageextension.NewFactory()
	diskConfig := factory.CreateDefaultConfig().(*storageextension.Config)
	diskConfig.Directory = r.dir
	disk, err := factory.Create(ctx, extensiontest.NewNopSettings(factory.Type()), diskConfig)
	require.NoError(r.t, err)
	r.metrics = componenttest.NewTelemetry()
	settings := metadatatest.NewSettings(r.metrics)
	core, logs := observer.New(zap.InfoLevel)
	settings.ID, settings.Logger, r.logs = component.NewID(NewFactory().Type()), zap.New(core), logs
	r.Traces, err = NewFactory().CreateTraces(ctx, settings, new(*r.config))
	require.NoError(r.t, err)
	require.NoError(r.t, errors.Join(disk.Start(ctx, host{}), r.Start(ctx, host{diskID: disk})))
	running, metrics := r.Traces, r.metrics
	r.stop = sync.OnceFunc(func() {
		require.NoError(r.t, errors.Join(running.Shutdown(ctx), disk.Shutdown(ctx), metrics.Shutdown(ctx)))
	})
	r.t.Cleanup(r.stop)
}

func (r *rig) send(spans ...spantest.Span) {
	require.NoError(r.t, r.ConsumeTraces(r.t.Context(), spantest.Traces(spans...)))
}

// read returns a domain's spans once it has a record and that many of them.
func (r *rig) read(domain string, count int) (spans []ptrace.Span) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	client, err := r.config.Client.NewClient(ctx, zap.NewNop(), kgo.ConsumeTopics(r.config.Client.TopicPrefix+domain))
	require.NoError(r.t, err)
	defer client.Close()
	for records := 0; records == 0 || len(spans) < count; {
		for _, record := range client.PollFetches(ctx).Records() {
			records++
			_, ok := kafka.ProgressOf(record)
			require.True(r.t, ok)
			td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(record.Value)
			require.NoError(r.t, err)
			spans = append(spans, spantest.Spans(td)...)
		}
		require.NoError(r.t, ctx.Err())
	}
	return spans
}

func (r *rig) total(name string) (total int64) {
	metric, err := r.metrics.GetMetric("otelcol_llm_kafka_" + name)
	require.NoError(r.t, err)
	for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
		total += point.Value
	}
	return total
}

func TestSpansGoToTheirDomainAndHeartbeatsToAll(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Domains = []string{"eu", "us", "idle"}
	r.start()
	in := func(domain string) spantest.Span {
		return spantest.Span{Trace: 1, ID: 1, Resource: spantest.Attrs{domainKey: domain}}
	}
	r.send(in("eu"), in("us"), in(""), in("unlisted"))
	assert.Len(t, r.read("eu", 3), 3)
	assert.Len(t, r.read("us", 1), 1)
	assert.Empty(t, r.read("idle", 0))
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("is not under domains").Len())
}

func TestSpansOutlastAWrongPasswordOverTLS(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			ca := tlstest.NewCA(t)
			r := newRig(t, kfake.TLS(ca.Issue(t, "127.0.0.1").ServerConfig(nil)), kfake.EnableSASL(), kfake.Superuser(mechanism, "edge", "right"))
			r.config.Client.TLS.Insecure, r.config.Client.TLS.CAFile = false, ca.File
			r.config.Client.SASL = kafka.SASLConfig{Mechanism: mechanism, Username: "edge", Password: "wrong"}
			// A stop with a write under way takes seconds, so only one mechanism begins with the wrong password.
			if mechanism == "PLAIN" {
				r.start()
				r.send(spantest.Call(1, 1, "a"))
				require.Eventually(t, func() bool { return r.logs.FilterMessageSnippet("sasl").Len() > 0 }, 20*time.Second, 10*time.Millisecond)
				r.stop()
			}
			r.config.Client.SASL.Password = "right"
			if r.start(); mechanism != "PLAIN" {
				r.send(spantest.Call(1, 1, "a"))
			}
			assert.Len(t, r.read("default", 1), 1)
		})
	}
}

func TestASpanPastTheMessageSizeIsShortenedAndItsNeighboursArriveWhole(t *testing.T) {
	t.Parallel()
	noise := func(size int) string {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(rand.Text())
		}
		return text.String()[:size]
	}
	for name, limits := range map[string]struct {
		own    int
		broker string
	}{"the exporter's limit": {100_000, "1000000"}, "a lower one at the broker": {1_000_000, "100000"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": limits.broker}))
			r.config.MaxMessageBytes = limits.own
			r.start()
			hopeless := spantest.Span{Trace: 1, ID: 9, Name: noise(2_000_000)}
			prompt := func(id uint64, size int) spantest.Span {
				return spantest.Call(1, id, "a").With(spantest.Attrs{"prompt": noise(size)})
			}
			r.send(prompt(1, 60_000), prompt(2, 60_000), prompt(3, 3_000_000), hopeless, prompt(4, 60_000))
			spans := r.read("default", 4)
			require.Len(t, spans, 4)
			for _, i := range []int{0, 1, 3} {
				assert.Len(t, attr.Str(spans[i].Attributes(), "prompt"), 60_000)
			}
			assert.True(t, strings.HasSuffix(attr.Str(spans[2].Attributes(), "prompt"), longvalues.Mark))
			assert.True(t, attr.Bool(spans[2].Attributes(), shortenedKey))
			assert.EqualValues(t, 1000, attr.Int(spans[2].Attributes(), attr.InputTokens))
			assert.EqualValues(t, 1, r.total("shortened_spans"))
			assert.EqualValues(t, 1, r.total("dropped_spans"))
		})
	}
}

func TestFaultsOfTheConfigurationAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"brokers must list":     func(c *Config) { c.Client.Brokers = nil },
		"without a scheme":      func(c *Config) { c.Client.Brokers = []string{"kafka://k:9092"} },
		"topic_prefix":          func(c *Config) { c.Client.TopicPrefix = "" },
		"sasl needs":            func(c *Config) { c.Client.SASL.Mechanism = "PLAIN" },
		"sasl.mechanism must":   func(c *Config) { c.Client.SASL = kafka.SASLConfig{Mechanism: "GSSAPI", Username: "u", Password: "p"} },
		"domains must list":     func(c *Config) { c.Domains = nil },
		`"a b" must be`:         func(c *Config) { c.Domains = []string{"a b"} },
		"listed twice":          func(c *Config) { c.Domains = []string{"a", "a"} },
		"max_message_bytes":     func(c *Config) { c.MaxMessageBytes = 100 },
		"sending_queue.storage": func(c *Config) { c.Queue.Get().StorageID = nil },
	} {
		config := validConfig("k:9092")
		require.NoError(t, config.Validate())
		spoil(config)
		require.ErrorContains(t, config.Validate(), want)
	}
}
