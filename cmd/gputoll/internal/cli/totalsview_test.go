package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestEachTableOfTotalsEndsInItsSums(t *testing.T) {
	var out strings.Builder
	require.NoError(t, writeStatement(&out, &statement.Statement{Teams: []statement.TeamTotal{
		{Team: "a", CostCentre: "4711", Organization: "acme", Usage: 100, Idle: 20, External: 300, Total: 420},
		{Team: "b", CostCentre: "4712", Organization: "acme", Usage: 200, Corrections: -5, Total: 195},
		{Idle: 1000, Total: 1000},
	}}))
	text := strings.Join(strings.Fields(out.String()), " ")
	assert.Equal(t, 3, strings.Count(text, "Total 3.00 10.20 0.00 3.00 -0.05 16.15"), text)
	assert.Contains(t, text, "TOTAL acme 3.00 0.20 0.00 3.00 -0.05 6.15 (none) 0.00 10.00")
	assert.Contains(t, text, "4712 2.00")
	assert.NotContains(t, text, "ADJUSTMENTS")
}
