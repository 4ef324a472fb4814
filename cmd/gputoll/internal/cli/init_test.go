package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInitAsksUntilItHasAnAnswer(t *testing.T) {
	var choices initChoices
	var out strings.Builder
	require.NoError(t, choices.complete(t.Context(), strings.NewReader("\nyes\n Keep\r\n10%\nNaN\n.25\n"), &out))
	assert.Equal(t, initChoices{Content: "keep", Baseline: "0.25"}, choices)
	assert.Equal(t, 3, strings.Count(out.String(), "keep or drop:"))
	assert.Contains(t, out.String(), "for 10%, write 0.1")
}

func TestInitAsksOnlyWhatTheFlagsLeftOut(t *testing.T) {
	var out strings.Builder
	require.ErrorContains(t, (&initChoices{Content: "drop"}).complete(t.Context(), strings.NewReader(""), &out), "no answer for --baseline")
	assert.NotContains(t, out.String(), "keep or drop")
}
