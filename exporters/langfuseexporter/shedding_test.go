package langfuseexporter

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"

	"github.com/gputoll/gputoll/internal/disk/deadletter"
	"github.com/gputoll/gputoll/internal/model/attr"
)

// keptFor is trace n, of two spans and about 10 kB.
func keptFor(why string, n uint64) []span {
	spans := []span{call(2*n, 0).with(attrs{inputMessages: noise(9000), attr.SamplingReason: why}), app(2*n+1, 2*n, attrs{attr.SamplingReason: why})}
	spans[0].trace, spans[1].trace = n, n
	return spans
}

func TestHealthyTracesLeaveHalfTheQueueToTheOthers(t *testing.T) {
	server := newLangfuse(t)
	config := quickConfig(server.URL)
	config.Queue.Get().QueueSize, config.Queue.Get().Batch.Get().MinSize = 200_000, 1000
	r := start(t, config)
	var healthy, failed []span
	for n := range uint64(30) {
		healthy, failed = append(healthy, keptFor("baseline", 1+n)...), append(failed, keptFor("failed", 101+n)...)
	}
	r.send(healthy...)
	shed := r.count("refused_spans", "reason", "queue_reserved")
	require.InDelta(t, 40, shed, 4)
	r.send(failed[:10]...)
	require.Zero(t, r.count("refused_spans", "class", "priority"))
	r.send(failed[10:]...)
	full := r.count("refused_spans", "reason", "queue_full")
	require.Positive(t, full)
	require.Equal(t, full, r.count("refused_spans", "class", "priority"))
	require.Equal(t, 1, r.logs.FilterMessageSnippet("Shedding").Len())

	server.AddProject(mainKeys)
	rows := r.requireDelivered(server, int(120-shed-full))
	for id := range rows {
		require.Contains(t, rows, id^1, "traces are shed whole")
	}
}

func TestTheQueueSizeIsKnownWithMetricsOff(t *testing.T) {
	created, err := NewFactory().CreateTraces(t.Context(), exportertest.NewNopSettings(typ), quickConfig(newLangfuse(t).URL))
	require.NoError(t, err)
	require.NoError(t, created.Start(t.Context(), extensions{}))
	t.Cleanup(func() { _ = created.Shutdown(context.Background()) })
	require.NoError(t, created.ConsumeTraces(t.Context(), batch(t, keptFor("failed", 1)...)))
	require.Greater(t, created.(*router).destinations[0].gate.size.read(t.Context()), int64(9000))
}

func TestAFillingDiskShedsHealthyTracesFirst(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	config := quickConfig(server.URL)
	config.Directory, config.MinFreeBytes = t.TempDir(), 100
	r := start(t, config)
	for i, free := range []int64{200, 199, 100, 99} {
		r.Traces.(*router).destinations[0].gate.disk.free = func() int64 { return free }
		mixed := keptFor("baseline", uint64(11+i))
		mixed[1] = mixed[1].with(attrs{attr.SamplingReason: "duration"})
		r.send(append(keptFor("baseline", uint64(1+i)), mixed...)...)
	}
	assert.EqualValues(t, 8, r.count("refused_spans", "reason", "disk_low"))
	assert.EqualValues(t, 6, r.count("refused_spans", "class", "healthy"))
	rows := r.requireDelivered(server, 8)
	for _, id := range []uint64{2, 22, 24, 26} {
		assert.Contains(t, rows, id)
	}
}

func TestSheddingHealthyTracesDoesNotCostAFailedOneItsRetry(t *testing.T) {
	config := quickConfig(newLangfuse(t).URL)
	config.Directory, config.MinFreeBytes = t.TempDir(), 100
	config.Queue, config.Retry.Enabled = configoptional.None[exporterhelper.QueueBatchConfig](), false
	r := start(t, config)
	r.Traces.(*router).destinations[0].gate.disk.free = func() int64 { return 150 }
	err := r.ConsumeTraces(t.Context(), batch(t, append(keptFor("baseline", 1), keptFor("failed", 2)...)...))
	require.Error(t, err)
	assert.False(t, consumererror.IsPermanent(err))
	assert.Zero(t, r.count("refused_spans", "", ""))
}

func onlyLetter(t *testing.T, dir string) deadletter.Letter {
	ids, err := deadletter.Dir(dir).IDs()
	require.NoError(t, err)
	require.Len(t, ids, 1)
	letter, err := deadletter.Dir(dir).Read(ids[0])
	require.NoError(t, err)
	return letter
}

func TestASpanThatNeverFitsIsKeptWholeAndResent(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.SetBodyLimit(50)
	config := quickConfig(server.URL)
	config.Directory, config.DeadLetterBytes = t.TempDir(), 16<<10
	r := start(t, config)
	spans := calls(2, 9000)
	r.send(spans...)
	r.await(2, "refused_spans", "reason", "too_large")
	assert.EqualValues(t, 2, r.count("dead_letters", "", ""))
	assert.EqualValues(t, 1, r.count("dropped_dead_letters", "cause", "store_full"))

	letter := onlyLetter(t, config.Directory)
	resender, err := NewResender(t.Context(), config)
	require.NoError(t, err)
	require.ErrorIs(t, resender.Send(t.Context(), letter), ErrRefused)
	server.SetBodyLimit(0)
	require.NoError(t, resender.Send(t.Context(), letter))
	assert.Contains(t, string(server.Raw()), spans[1].attrs[inputMessages])
}

func TestTheQueueHoldsASpanUntilItsLetterIsWritten(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := r.Body.Read(make([]byte, 100)); n > 50 {
			_, secret, _ := r.BasicAuth()
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(map[string]string{"error": "no: " + secret + " " + r.Header.Get("Authorization")})
		}
	}))
	t.Cleanup(server.Close)
	config := quickConfig(server.URL)
	config.Directory = t.TempDir()
	obstacle := filepath.Join(config.Directory, "draft")
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	r := start(t, config)
	r.send(calls(1, 1000)...)
	r.await(3, "responses", "status", "bad_request")
	require.Zero(t, r.count("refused_spans", "", ""))

	require.NoError(t, os.Remove(obstacle))
	r.await(1, "refused_spans", "reason", "bad_request")
	letter := onlyLetter(t, config.Directory)
	assert.Equal(t, "HTTP 400: no: [REDACTED] Basic [REDACTED]", letter.Answer)
	assert.Equal(t, "pk-main", letter.PublicKey)
}
