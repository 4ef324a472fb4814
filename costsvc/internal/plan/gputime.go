package plan

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// GPUSeconds returns the GPU time behind a charge, as a plan counts it.
func GPUSeconds(tariff *pricing.Tariff, row *requestlog.Row, charge pricing.Charge, at time.Time) (seconds decimal.Decimal, known bool) {
	pool := tariff.Pool(charge.Pool)
	if pool == nil || pool.PeriodAt(at) == nil {
		return decimal.Zero, false
	}
	seconds, unknown := sum{row, at, pool, charge}.gpuSeconds()
	return seconds, unknown == ""
}
