package spendlog_test

import (
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func FuzzRow(f *testing.F) {
	f.Add("chatcmpl-a_cache_hit17.5", "hosted_vllm/m", `["batch", "User-Agent: curl"]`, "400", int64(1000), int64(time.Second), 0.25)
	f.Add("\xff", "/", `{"no": "list"}`, "1e400", int64(-1), int64(-1), -1e300)
	f.Fuzz(func(t *testing.T, id, name, tags, cached string, tokens, lasts int64, spend float64) {
		s := spendlog.Sightings([]spendlog.Row{{
			RequestID: id, Model: name, Team: name, Key: id, Tags: tags, CachedTokens: cached, PromptTokens: tokens, Spend: spend,
			Start: spantest.Epoch, End: spantest.Epoch.Add(time.Duration(lasts)),
		}})[0]
		require.True(t, s.Tokens.Plausible() && s.GatewayCost >= 0, "%+v", s)
		for _, text := range append([]string{s.ResponseID, s.Model, s.Provider, s.Caller.Team, s.Caller.Key}, s.Caller.Tags...) {
			require.True(t, utf8.ValidString(text) && len(text) <= sighting.MaxText, "%q", text)
		}
	})
}
