package metrics

import (
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestTheIdleRatioOfAnObservedPoolIsThatOfItsCountedHours(t *testing.T) {
	lines := []statement.Line{{Pool: "main", Kind: statement.KindUsage, Amount: 1800}, {Pool: "main", Kind: statement.KindUnmetered, Amount: 1800}}
	idle := func(recovery *decimal.Decimal) (values []float64) {
		pool := statement.Pool{Name: "main", Cost: 3600, UnmeteredHours: decimal.NewFromInt(8), Metering: []statement.Metering{{}}, Recovery: recovery}
		for _, gauge := range costGauges(pool, lines) {
			var metric dto.Metric
			if require.NoError(t, gauge.Write(&metric)); gauge.Desc() == idleDesc {
				values = append(values, metric.GetGauge().GetValue())
			}
		}
		return values
	}
	assert.Equal(t, []float64{0.75}, idle(new(decimal.New(25, -2))))
	assert.Empty(t, idle(nil))
}
