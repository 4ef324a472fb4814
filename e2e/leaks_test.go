package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
	"github.com/gputoll/gputoll/internal/transport/replay"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
)

func TestNoCanaryInAnyRecordingGetsOut(t *testing.T) {
	t.Parallel()
	all := []ptrace.Traces{samples.Case(t, "application-sdk")}
	for _, recording := range samples.Recordings(t) {
		all = append(all, spantest.Joined(recording))
	}
	s, p := newStack(t, setup{}), newPlanter(12)
	var encoder ptrace.ProtoMarshaler
	for i, td := range all {
		replay.Shift(td, time.Since(spantest.Spans(td)[0].StartTimestamp().AsTime())-time.Duration(i+1)*time.Hour)
		p.plant(t, td)
		s.send(t, td)
		// Some files are compressed, so this also searches all that they are made from.
		td = spantest.Process(t, redactprocessor.NewFactory(), nil, spantest.Process(t, normalizeprocessor.NewFactory(), nil, td))
		redacted, err := encoder.MarshalTraces(td)
		require.NoError(t, err)
		p.assertNone(t, redacted, "after llm_redact")
	}
	held := s.disk(t)
	s.drain(t)
	ledger, err := s.client.Do(t.Context(), http.MethodGet, costapi.RequestsRoute, url.Values{"format": {"csv"}})
	require.NoError(t, err)

	for where, data := range map[string][]byte{"at Langfuse": s.langfuse.Raw(), "on disk": append(held, s.disk(t)...), "in the ledger": ledger} {
		p.assertNone(t, data, where)
		assert.True(t, bytes.Contains(data, []byte("[redacted:")), "the search must be able to see labels %s", where)
	}
	p.assertNone(t, []byte(s.service.output()), "in the log")
	assert.Contains(t, string(s.langfuse.Raw()), "RateLimitError")
	t.Logf("canaries in %d places and forms", len(p.places))
}

func TestKeysUsedAsLabelsStayDistinctAndCanBeForgotten(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{extra: testPool + "content: keep\n"})
	users := []string{"sk-zqxFirst", "sk-zqxSecond", "task-123"}
	for i, user := range users {
		r := newRequest(uint64(i+1), "search", time.Second)
		r.call = r.call.With(spantest.Attrs{
			attr.EndUser: user, attr.Session: user, attr.TraceName: user, attr.Tags: []any{user}, "metadata.user_api_key_alias": user,
			attr.Environment: user, attr.TraceMetadata: fmt.Sprintf(`{"by": %q, "sk-zqx0123456789abcdef": 1}`, user),
		})
		s.send(t, r.traces())
	}
	s.drain(t)
	assert.Len(t, s.usage(t, "end_user"), len(users))
	assert.NotContains(t, string(s.langfuse.Raw())+string(s.disk(t)), "sk-zqx")
	assert.Contains(t, string(s.langfuse.Raw()), "task-123")

	requestsOf := func(user string) int {
		found, err := s.client.Requests(t.Context(), url.Values{"end_user": {user}})
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprint(found), "sk-zqx")
		return len(found.Requests)
	}
	asInARow := spendlog.Sightings([]spendlog.Row{{EndUser: users[0]}})[0].Caller.EndUser
	assert.Equal(t, []int{1, 1, 1}, []int{requestsOf(users[0]), requestsOf(asInARow), requestsOf(users[2])})
	output, err := gputoll(t, "forget", "--config", s.configFile, "--end-user", users[0])
	require.NoError(t, err, output)
	assert.Equal(t, []int{0, 1}, []int{requestsOf(asInARow), requestsOf(users[1])})
}
