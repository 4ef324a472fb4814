package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/config"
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

func TestInitWritesAMeasuredPoolFromItsTwoFigures(t *testing.T) {
	for _, wrong := range []initChoices{{GPUs: "4"}, {GPUs: "0", Cost: "2"}, {GPUs: "4", Cost: "2,40"}} {
		require.ErrorContains(t, wrong.checkPool(), "--cost-per-gpu-hour")
	}
	choices, path := initChoices{Content: "drop", Baseline: "0.1", GPUs: "4", Cost: "2.40"}, filepath.Join(t.TempDir(), "gputoll.yaml")
	require.NoError(t, choices.checkPool())
	require.NoError(t, writeStartingConfig(path, choices, false))
	cfg, err := config.Load(path)
	require.NoError(t, err)
	period := cfg.Tariff.Pool("main").PeriodAt(time.Now())
	assert.NotNil(t, period.Measured)
	assert.Equal(t, "charge main", string(cfg.External)+" "+cfg.Tariff.Pool("main").PriceGroup)
	assert.Equal(t, "9.6", period.Hourly().String())
}
