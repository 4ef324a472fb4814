package costprocessor

import (
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

// modelOf returns the one model that an engine can have served, or "". vLLM's spans name none.
func modelOf(tariff *pricing.Tariff, service string, at time.Time) string {
	pool := tariff.PoolFor(pricing.Subject{Service: service, Served: true}, at)
	if pool == nil {
		return ""
	}
	if len(pool.Models) == 1 && !strings.ContainsAny(pool.Models[0], "*?") {
		return pool.Models[0]
	}
	// Only the latest day on which the engine was measured counts: it can have changed models.
	var models []string
	var day time.Time
	for _, fit := range slices.Backward(pool.Fits) {
		if fit.From.Before(day) {
			break
		}
		if !fit.From.After(at) && slices.Contains(fit.Services, service) {
			models, day = append(models, fit.Models...), fit.From
		}
	}
	if models = slices.DeleteFunc(models, func(model string) bool { return model == "" }); len(models) == 1 {
		return models[0]
	}
	return ""
}
