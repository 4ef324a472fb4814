package langfuseexporter

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/extension/extensiontest"

	"github.com/gputoll/gputoll/exporters/internal/longvalues"
	"github.com/gputoll/gputoll/internal/model/attr"
)

func TestTooLargeCostsNoSpan(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.SetBodyLimit(1 << 20)
	r := start(t, quickConfig(server.URL))
	spans := calls(101, 20<<10)
	note := noise(2000)
	spans[40] = spans[40].with(attrs{inputMessages: noise(2 << 20), outputMessages: "the answer", "note": note})
	r.send(spans...)

	rows := r.requireDelivered(server, 101)
	for id, row := range rows {
		if id != 41 {
			assert.Len(t, row.Input, 20<<10)
		}
	}
	large := rows[41]
	assert.True(t, strings.HasSuffix(large.Input, longvalues.Mark))
	assert.Equal(t, "true", large.Metadata["shortened"])
	assert.Equal(t, "the answer", large.Output)
	assert.Equal(t, note, attr.Str(large.Attributes, "note"), "content is cut first")
	assert.EqualValues(t, 1500, large.Usage["total"])
	assert.EqualValues(t, 1, r.count("shortened_spans", "", ""))
	assert.Zero(t, r.count("refused_spans", "", ""))
}

func TestSpanThatCannotShrinkIsRefused(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.SetBodyLimit(4 << 10)
	r := start(t, quickConfig(server.URL))
	spans := calls(3, 10)
	for i := range 200 {
		spans[1].attrs[strconv.Itoa(i)] = noise(100)
	}
	r.send(spans...)

	assert.NotContains(t, r.requireDelivered(server, 2), uint64(2))
	assert.EqualValues(t, 1, r.count("refused_spans", "reason", "too_large"))
}

func TestSpanAboveTheBatchersLimitIsShortened(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	config := quickConfig(server.URL)
	config.Queue.Get().Batch.Get().MinSize, config.Queue.Get().Batch.Get().MaxSize = 1<<10, 64<<10
	r := start(t, config)
	r.send(call(1, 0).with(attrs{inputMessages: strings.Repeat("日本語", 50_000)}), call(2, 0))

	input := r.requireDelivered(server, 2)[1].Input
	assert.True(t, utf8.ValidString(input))
	assert.InDelta(t, 63<<10, len(input), 1<<10)
	assert.EqualValues(t, 1, r.count("shortened_spans", "", ""))
}

func TestRequestsStayWithinThreeMiB(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.SetBodyLimit(3 << 20)
	r := start(t, quickConfig(server.URL))
	r.send(calls(80, 100<<10)...)

	r.requireDelivered(server, 80)
	assert.NotContains(t, server.Statuses(), http.StatusRequestEntityTooLarge)
}

func TestBodiesAreCompressed(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.SetBodyLimit(10 << 10)
	r := start(t, quickConfig(server.URL))
	r.send(call(1, 0).with(attrs{inputMessages: strings.Repeat("a", 1<<20)}))
	assert.Len(t, r.requireDelivered(server, 1)[1].Input, 1<<20)
}

func TestOneBadIDCostsOnlyItsSpan(t *testing.T) {
	for name, spoil := range map[string]func(*span){"span": func(s *span) { s.id = 0 }, "trace": func(s *span) { s.trace = 0 }} {
		t.Run(name, func(t *testing.T) {
			server := newLangfuse(t, mainKeys)
			r := start(t, quickConfig(server.URL))
			spans := calls(100, 10)
			spoil(&spans[17])
			r.send(spans...)

			r.requireDelivered(server, 99)
			assert.Equal(t, []int{http.StatusOK}, server.Statuses())
			assert.EqualValues(t, 1, r.count("refused_spans", "reason", "missing_id"))
		})
	}
}

func TestBackendErrorIsRetried(t *testing.T) {
	for code, class := range map[int]string{
		500: "server_error", 502: "server_error", 503: "server_error", 504: "server_error", 429: "throttled", 408: "other",
		401: "unauthorized", 403: "unauthorized", 404: "wrong_endpoint", 405: "wrong_endpoint", 302: "wrong_endpoint",
	} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			server := newLangfuse(t, mainKeys)
			server.Fail(1, code)
			r := start(t, quickConfig(server.URL))
			r.send(calls(3, 10)...)

			r.requireDelivered(server, 3)
			assert.Equal(t, []int{code, http.StatusOK}, server.Statuses())
			assert.EqualValues(t, 1, r.count("responses", "status", class))
		})
	}
}

func TestBadRequestCostsOneSpan(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.Fail(1, http.StatusBadRequest) // all four
	server.Pass(1)                        // the empty probe
	server.Fail(2, http.StatusBadRequest) // the first two, then the first
	r := start(t, quickConfig(server.URL))
	r.send(calls(4, 10)...)

	assert.NotContains(t, r.requireDelivered(server, 3), uint64(1))
	assert.EqualValues(t, 1, r.count("refused_spans", "reason", "bad_request"))
}

func TestHostThatRefusesEverythingHoldsTheQueue(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.Fail(20, http.StatusBadRequest)
	r := start(t, quickConfig(server.URL))
	r.send(calls(4, 10)...)

	r.requireDelivered(server, 4)
	assert.Zero(t, r.count("refused_spans", "", ""))
}

func TestErrorMidwayResendsNothing(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	server.Fail(1, http.StatusRequestEntityTooLarge)
	server.Pass(1)
	server.FailRetryAfter(1, http.StatusServiceUnavailable, "1")
	r := start(t, quickConfig(server.URL))
	began := time.Now()
	r.send(calls(10, 10)...)

	r.requireDelivered(server, 10)
	assert.Equal(t, []int{413, 200, 503, 200}, server.Statuses())
	assert.GreaterOrEqual(t, time.Since(began), time.Second, "Retry-After outlasts the 5 ms back-off")
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "999999": time.Hour, "": 0, "-1": 0, "soon": 0,
		epoch.Add(time.Minute).Format(http.TimeFormat):  time.Minute,
		epoch.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		assert.Equal(t, want, retryAfter(header, epoch), header)
	}
}

func TestWrongKeysHoldTheQueue(t *testing.T) {
	server := newLangfuse(t)
	r := start(t, quickConfig(server.URL))
	r.send(calls(5, 10)...)
	r.await(3, "responses", "status", "unauthorized")
	require.Empty(t, server.Observations())

	server.AddProject(mainKeys)
	r.requireDelivered(server, 5)
	logs := fmt.Sprint(r.logs.All())
	assert.Contains(t, logs, "check public_key and secret_key")
	assert.NotContains(t, logs, mainKeys.SecretKey)
}

func TestRedirectsAndLoginPagesAreNotDelivery(t *testing.T) {
	elsewhere := newLangfuse(t, mainKeys)
	for name, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusSeeOther)
		},
		"page that quotes the request": func(w http.ResponseWriter, r *http.Request) {
			_, secret, _ := r.BasicAuth()
			_, _ = io.WriteString(w, "<html>Sign in, "+secret)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			r := start(t, quickConfig(server.URL))
			r.send(call(1, 0))

			r.await(2, "responses", "status", "wrong_endpoint")
			assert.Zero(t, r.count("delivered_spans", "", ""))
			assert.Empty(t, elsewhere.Statuses())
			assert.NotContains(t, fmt.Sprint(r.logs.All()), mainKeys.SecretKey)
		})
	}
}

func TestHeadersGoToTheMainHostOnly(t *testing.T) {
	listen := func() (string, chan http.Header) {
		seen := make(chan http.Header, 1)
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header }))
		t.Cleanup(server.Close)
		return server.URL, seen
	}
	mainHost, atMain := listen()
	teamHost, atTeam := listen()
	config := quickConfig(mainHost)
	config.Headers, config.Projects = configopaque.MapList{{Name: "X-Proxy-Token", Value: "token"}}, teamProject(teamHost)
	spans := calls(2, 10)
	start(t, config).send(spans[0], spans[1].with(attrs{attr.Team: "t-search"}))

	header := <-atMain
	assert.Equal(t, "token", header.Get("X-Proxy-Token"))
	assert.Equal(t, "4", header.Get("X-Langfuse-Ingestion-Version"))
	assert.Empty(t, (<-atTeam).Get("X-Proxy-Token"))
}

func TestTeamsGoToTheirProjects(t *testing.T) {
	server := newLangfuse(t, mainKeys, teamKeys)
	config := quickConfig(server.URL)
	config.Projects = teamProject("")
	r := start(t, config)
	stranger := app(6, 0, nil)
	stranger.trace = 2
	r.send(
		app(1, 0, nil),
		call(2, 1).with(attrs{attr.Team: "t-search", attr.EndUser: "ada"}), part(attr.RoleEngine, 3, 2, nil),
		call(4, 1).with(attrs{attr.Team: "t-other"}), part(attr.RoleEngine, 5, 4, nil),
		stranger)

	rows := r.requireDelivered(server, 6)
	for id, project := range map[uint64]string{1: "pk-team", 2: "pk-team", 3: "pk-team", 4: "pk-main", 5: "pk-main", 6: "pk-main"} {
		assert.Equal(t, project, rows[id].Project, "span %d", id)
	}
	assert.Empty(t, rows[4].User, "one team's user stays out of another's project")
	assert.Equal(t, "litellm", rows[3].Service)
	assert.EqualValues(t, 3, r.count("delivered_spans", "project", "search"))
}

func TestDeadHostShedsAndBlocksNobody(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(dead.Close)
	config := quickConfig(server.URL)
	config.Projects = teamProject(dead.URL)
	config.Queue.Get().QueueSize, config.Queue.Get().Batch.Get().MinSize = 50<<10, 0
	r := start(t, config)
	for _, s := range calls(10, 20<<10) {
		r.send(s.with(attrs{attr.Team: "t-search"}))
	}
	r.await(2, "responses", "status", "unreachable")
	r.send(calls(5, 10)...)

	r.requireDelivered(server, 5)
	assert.EqualValues(t, 8, r.count("refused_spans", "reason", "queue_full"))
}

func TestSenderMayRetryOnlyWhenNothingWasTaken(t *testing.T) {
	server := newLangfuse(t, mainKeys)
	config := quickConfig(server.URL)
	config.Projects, config.Queue, config.Retry.Enabled = teamProject(""), configoptional.None[exporterhelper.QueueBatchConfig](), false
	r := start(t, config)
	ours, theirs := call(1, 0).with(attrs{attr.Team: "t-other"}), call(2, 0).with(attrs{attr.Team: "t-search"})

	err := r.ConsumeTraces(t.Context(), batch(t, theirs))
	require.Error(t, err)
	assert.False(t, consumererror.IsPermanent(err))
	assert.True(t, consumererror.IsPermanent(r.ConsumeTraces(t.Context(), batch(t, ours, theirs))))
	assert.EqualValues(t, 1, r.count("refused_spans", "reason", "not_queued"))
}

type extensions map[component.ID]component.Component

func (e extensions) GetExtensions() map[component.ID]component.Component { return e }

func TestQueuesSurviveARestart(t *testing.T) {
	server, directory := newLangfuse(t), t.TempDir()
	run := func() *rig {
		factory := filestorage.NewFactory()
		storageConfig := factory.CreateDefaultConfig().(*filestorage.Config)
		storageConfig.Directory = directory
		storage, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), storageConfig)
		require.NoError(t, err)
		require.NoError(t, storage.Start(t.Context(), extensions{}))
		t.Cleanup(func() { require.NoError(t, storage.Shutdown(context.Background())) })
		config, id := quickConfig(server.URL), component.NewID(factory.Type())
		config.Projects, config.Queue.Get().StorageID = teamProject(""), &id
		return startOn(t, config, extensions{id: storage})
	}
	before := run()
	for i, s := range calls(20, 10) {
		before.send(s.with(attrs{attr.Team: []string{"t-search", "t-other"}[i%2]}))
	}
	before.await(2, "responses", "status", "unauthorized")
	before.stop()

	server.AddProject(mainKeys)
	server.AddProject(teamKeys)
	for id, row := range run().requireDelivered(server, 20) {
		assert.Equal(t, []string{"pk-main", "pk-team"}[id%2], row.Project)
		assert.EqualValues(t, 1500, row.Usage["total"])
	}
}
