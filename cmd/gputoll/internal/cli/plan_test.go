package cli

import (
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestAPlanSaysWhatToDoAndWhatIsUnknown(t *testing.T) {
	n := func(text string) *decimal.Decimal { return new(decimal.RequireFromString(text)) }
	pool := costapi.PoolPlan{
		Pool: "main", MeanLoad: n("1"), Peak: &costapi.Peak{Load: *n("2")}, Cache: costapi.CacheSaving{CachedTokens: 1000},
		Size:      &costapi.Size{GPUs: n("8"), GPUsPerReplica: *n("2"), Replicas: 2, Needed: *n("4"), Spare: n("4"), SparePerMonth: n("5256"), Provisional: true},
		BreakEven: &costapi.BreakEven{Volume: n("12"), TokensPerMonth: n("5000000"), Load: n("12"), Utilization: n("1.5")},
	}
	pool.Week[1] = [24]*decimal.Decimal{n("0"), n("0.001"), n("1"), n("2")}
	team := costapi.TeamPlan{Team: "a\x1b[2J", Lost: *n("3"), Timeouts: costapi.Loss{Calls: 2, Cost: *n("3"), UnknownCalls: 1}}
	var out strings.Builder
	require.NoError(t, writePlan(&out, &costapi.Plan{Headroom: *n("0.25"), Pools: []costapi.PoolPlan{pool, {Pool: "set"}}, Teams: []costapi.TeamPlan{team}}, true))
	for _, want := range []string{
		"  Tue  · ▁▁▄▄██? ? ", "Growth: unknown", "25% headroom: 4, in 2 replicas of 2.", "It has 8: 4 could be given back, which saves 5256.00 a month.", "provisional",
		"5,000,000 tokens a month", "the API is cheaper at any load", "Against the API: unknown", "saved an unknown amount", "3.00+ (2)",
	} {
		assert.Contains(t, out.String(), want)
	}
	assert.NotContains(t, out.String(), "\x1b")
}
