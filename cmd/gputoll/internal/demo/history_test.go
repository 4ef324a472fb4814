package demo

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestHistoryRepeatsAndCoversLastMonthOnNewYearsDay(t *testing.T) {
	now := time.Date(2027, time.January, 1, 0, 0, 30, 0, time.UTC)
	calls := history(now)
	require.Len(t, calls, 31*24*len(workloads))
	assert.Equal(t, sighting.EncodeBatch(calls), sighting.EncodeBatch(history(now)))
	var saturday, tuesday int64
	for _, call := range calls {
		require.True(t, call.Tokens.Plausible())
		switch time.Unix(0, call.End).UTC().Day() {
		case 12:
			saturday += call.Tokens.Total()
		case 15:
			tuesday += call.Tokens.Total()
		}
	}
	assert.Less(t, saturday, tuesday*3/4)
}

func TestTheDemoListensOnlyOnAKnownLoopbackPort(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:4380": true, "localhost:4380": true, "[::1]:4380": true, ":4380": false, "0.0.0.0:4380": false, "127.0.0.1:0": false, "4380": false,
	} {
		_, err := configure(time.Now(), config.Listen{HTTP: address})
		assert.Equal(t, allowed, err == nil, "%s: %v", address, err)
	}
}

func TestOTLPNeverTakesThePortChosenForThePage(t *testing.T) {
	const free, otherFree = "127.0.0.1:20000", "127.0.0.1:20002"
	for chosen, want := range map[string]config.Listen{
		"":                {HTTP: otherFree, OTLPHTTP: free},
		free:              {HTTP: free, OTLPHTTP: otherFree},
		otherFree:         {HTTP: otherFree, OTLPHTTP: free},
		"localhost:20000": {HTTP: "localhost:20000", OTLPHTTP: otherFree},
	} {
		assert.Equal(t, want, listeners(chosen, free, otherFree), chosen)
	}
}
