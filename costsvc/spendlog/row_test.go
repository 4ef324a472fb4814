package spendlog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestOddRows(t *testing.T) {
	at := spantest.Epoch
	got := spendlog.Sightings([]spendlog.Row{
		{RequestID: "tool", CallType: "call_mcp_tool", Start: at, End: at},
		{RequestID: "a", Start: at, End: at.Add(-1), Key: "a-refused-key", Tags: `{"no": "list"}`, CachedTokens: "many", PromptTokens: 5},
		{RequestID: "b", Start: at, End: at, PromptTokens: -1, Model: "org/model", Tags: `["User-Agent: curl", "batch"]`},
		{RequestID: "call", ResponseID: "chatcmpl-x", Start: at, End: at, Model: "azure/gpt", Provider: "azure"},
	})
	require.Len(t, got, 3)
	require.Equal(t, got[0].Start, got[0].End)
	require.Regexp(t, "^[0-9a-f]{64}$", got[0].Caller.Key)
	require.Empty(t, got[0].Caller.Tags)
	require.Equal(t, sighting.Tokens{Input: 5}, got[0].Tokens)
	require.Equal(t, sighting.FaultTokens, got[1].SetAside)
	require.Equal(t, "org/model", got[1].Model)
	require.Equal(t, []string{"batch"}, got[1].Caller.Tags)
	require.Equal(t, []string{"chatcmpl-x", "gpt"}, []string{got[2].ResponseID, got[2].Model})
	require.NotEqual(t, got[1].ID, got[2].ID)
}

func TestKeysInARowAreMasked(t *testing.T) {
	const key, masked = "sk-1234", "[redacted:88dc28d0f030c55e]"
	got := spendlog.Sightings([]spendlog.Row{{
		RequestID: "a", SessionID: key, Team: "sk-telecom", TeamAlias: key, KeyAlias: key, User: key, EndUser: key, Tags: `["sk-1234", "risk-model"]`,
	}})[0]
	require.Equal(t, masked, got.LiteLLMTraceID)
	require.Equal(t, sighting.Caller{
		Team: "sk-telecom", TeamAlias: masked, KeyAlias: masked, KeyOwner: masked, EndUser: masked, Tags: []string{masked, "risk-model"},
	}, got.Caller)
}

func TestABadConnectionStringIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, dsn := range []string{
		"postgres://u:CANARY@127.0.0.1:port/db", "postgres://u:12/CANARY@127.0.0.1/db", "postgres://u:12?CANARY@127.0.0.1/db",
		"postgres://u:x@CANARY@127.0.0.1/db", "host=127.0.0.1 password='CANARY", "CANARY", " ",
	} {
		_, err := spendlog.NewDatabase(dsn)
		require.ErrorContains(t, err, "not valid", dsn)
		require.NotContains(t, err.Error(), "CANARY")
	}
}
