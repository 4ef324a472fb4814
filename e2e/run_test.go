package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestTraceSummarisesALongRun(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{baseline: "0"})
	var calls []*sighting.Sighting
	for n := range 1200 {
		call := ledgertest.Call("agents", spantest.Epoch.Add(time.Duration(n)*time.Second))
		call.LiteLLMTraceID, call.Caller.Session, call.Model, call.Tokens = "looping", "ticket-7", "acme/m", sighting.Tokens{Input: 1000, Output: 500}
		calls = append(calls, call)
	}
	calls[0].Tokens.Output, calls[1].Failed, calls[1].ErrorType = 100_500, true, "Timeout"
	require.NoError(t, s.client.SendSightings(t.Context(), calls))

	summary := s.cli(t, "trace", "looping")
	t.Log(summary)
	assert.Regexp(t, `^Total +EUR 0.94\nCalls +1,200 in `, summary)
	assert.Regexp(t, `\ntimeout +1 .* EUR 0.0007 `, summary)
	assert.Regexp(t, `Costliest calls.*\n`+calls[0].ResponseID+` .* EUR 0.1007\n`, summary)
	assert.Less(t, strings.Count(summary, "\n"), 30)
	assert.Equal(t, summary, s.cli(t, "trace", "ticket-7"))
	assert.Equal(t, 1200, strings.Count(s.cli(t, "trace", "looping", "--all"), "\nResponse id "))
	for flag, want := range map[string]int{"--all=false": 1000, "--all": 1200} {
		var found api.Requests
		require.NoError(t, json.Unmarshal([]byte(s.cli(t, "trace", "looping", "--json", flag)), &found))
		require.Len(t, found.Requests, want)
		assert.Equal(t, calls[1199].ResponseID, found.Requests[0].ResponseID)
	}
}
