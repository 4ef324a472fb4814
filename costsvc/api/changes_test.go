package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const rederiveOctober = "POST rederive?from=2026-10-01&to=2026-11-01"

func TestRederiveAndForgetRefuseWhatTheyDoNotUnderstand(t *testing.T) {
	r := newRig(t)
	before := r.requests(t, "")
	for _, c := range []struct{ route, body, want string }{
		{rederiveOctober + "&dryrun=true", "", "dryrun"},
		{rederiveOctober + "&dry_run=false&dry_run=true", "", "dry_run"},
		{rederiveOctober + "&dry_run=perhaps", "", "true or false"},
		{"POST rederive?from=2026-10-01", "", "from and to are required"},
		{"POST forget?end_user=bob@example.com", "", "as the body"},
		{"POST forget?dry_run=true", `{"end_user": ["bob@example.com"]}`, "no parameter"},
		{"POST forget", `{}`, "as the body"},
		{"POST forget", `{"session": ["s1"]}`, "session"},
		{"POST forget", `{"end_user": ["bob@example.com"], "user": ["ann@example.com"]}`, " or "},
		{"POST forget", `{"end_user": ["bob@example.com", " "]}`, "empty"},
	} {
		a := r.send(t, c.route, c.body)
		assert.Equal(t, http.StatusBadRequest, a.status, c)
		assert.Contains(t, a.body, c.want, c)
	}
	assert.Equal(t, before, r.requests(t, ""))
}

func TestRederiveAndForgetOutlastTheServersTimeout(t *testing.T) {
	r := newRig(t)
	r.serve(t, traffictest.Config, &http.Server{WriteTimeout: time.Nanosecond})
	_, err := r.client.Rates(t.Context(), "")
	require.Error(t, err, "any other answer is too late")
	assert.Empty(t, decode[costapi.Rederivation](t, r.send(t, rederiveOctober, "")).Months)
	assert.EqualValues(t, 2, decode[costapi.Forgotten](t, r.send(t, "POST forget", `{"end_user": ["alice@example.com"]}`)).Sightings)
}

func TestForgetFindsAnIdentifierThatWasClipped(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 2*sighting.MaxText)
	call := ledgertest.Call("a", ledgertest.At(t, "2026-10-20T00:00:00Z"))
	call.Caller.EndUser = sighting.Clip(long)
	require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
	body, err := json.Marshal(costapi.Forget{EndUsers: []string{long}})
	require.NoError(t, err)
	assert.EqualValues(t, 1, decode[costapi.Forgotten](t, r.send(t, "POST forget", string(body))).Sightings)
	assert.Empty(t, r.requests(t, "team=a").Requests[0].EndUser)
}

// quoting is a store whose error repeats its query, as ClickHouse's do.
type quoting struct{ requestlog.Backend }

func (quoting) Erase(_ context.Context, _ *requestlog.Field, values []string) error {
	return fmt.Errorf("too many mutations: WHERE end_user IN %q", values)
}

func TestAFailureToForgetKeepsTheIdentifierOutOfTheLog(t *testing.T) {
	r := newRig(t)
	r.store.Log().Backend = quoting{r.store.Log().Backend}
	a := r.send(t, "POST forget", `{"end_user": ["alice@example.com"]}`)
	assert.Equal(t, http.StatusServiceUnavailable, a.status)
	assert.Contains(t, a.body, "too many mutations")
	assert.Contains(t, r.log.String(), "Could not forget")
	assert.NotContains(t, r.log.String(), "alice")
}
