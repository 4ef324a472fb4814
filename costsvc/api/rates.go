package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/fitview"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const ratesRoute = "/api/v1/rates"

// Rates is the answer of /api/v1/rates.
type Rates struct {
	Currency string `json:"currency"`
	// USDRate is nil when none is configured.
	USDRate *decimal.Decimal `json:"usd_rate"`
	Rates   []PoolRates      `json:"rates"`
}

// PoolRates are one pool's rates.
type PoolRates struct {
	Pool string `json:"pool"`
	// Active is false for a pool that has not begun or has ended. Its first or last rates are shown.
	Active         bool             `json:"active"`
	From           time.Time        `json:"from"`
	Until          time.Time        `json:"until,omitzero"`
	GPUs           pricing.GPUCount `json:"gpus"`
	CostPerGPUHour decimal.Decimal  `json:"cost_per_gpu_hour"`
	// Method is "throughput", "set", or how a measured pool arrives at GPU time.
	Method string `json:"method"`
	// PerMillion holds a measured pool's averages. Without any it is the zero value, and null in JSON.
	PerMillion PerMillion `json:"per_million"`
	// PerGPUHour and Fits are what a measured pool charges by.
	PerGPUHour *decimal.Decimal `json:"per_gpu_hour,omitempty"`
	Fits       []*gputime.Fit   `json:"fits,omitempty"`
	// Models are the rates of models with a throughput or a fit of their own.
	Models []ModelRates `json:"models,omitempty"`
	// Arithmetic shows how the rates came about, a step an entry.
	Arithmetic []string `json:"arithmetic"`
}

// ModelRates are the rates of the models that fit the globs.
type ModelRates struct {
	Models     []string   `json:"models"`
	PerMillion PerMillion `json:"per_million"`
}

// PerMillion are rates with all six decimals.
type PerMillion struct {
	Input       string `json:"input"`
	CachedInput string `json:"cached_input"`
	// Output is nil for a pool that only embeds.
	Output *string `json:"output"`
}

// MarshalJSON writes rates that are not known as null.
func (p PerMillion) MarshalJSON() ([]byte, error) {
	if p == (PerMillion{}) {
		return []byte("null"), nil
	}
	type fields PerMillion
	return json.Marshal(fields(p))
}

// PerMillionOf writes rates out.
func PerMillionOf(rates pricing.Rates) PerMillion {
	view := PerMillion{Input: rates.Input.StringFixed(6), CachedInput: rates.CachedInput.StringFixed(6)}
	if rates.Output != nil {
		view.Output = new(rates.Output.StringFixed(6))
	}
	return view
}

// RatesAt returns every pool's rates at a time.
func RatesAt(tariff *pricing.Tariff, at time.Time) *Rates {
	answer := &Rates{Currency: tariff.Currency, Rates: []PoolRates{}}
	if rate, known := tariff.USDRateAt(at); known {
		answer.USDRate = &rate
	}
	for _, pool := range tariff.Pools {
		period, fits := fitview.At(pool, pool.Nearest(at), at)
		var models []ModelRates
		for _, own := range period.ModelRates {
			models = append(models, ModelRates{own.Models, PerMillionOf(own.Rates)})
		}
		rates := PoolRates{
			Method: "throughput", Fits: fits, Models: models, Arithmetic: period.Explain(),
			Pool: pool.Name, Active: pool.PeriodAt(at) != nil, From: period.From, Until: period.Until,
			GPUs:           pricing.GPUCount{Count: period.GPUs, Observed: period.Observed},
			CostPerGPUHour: period.CostPerGPUHour,
		}
		if fitview.Known(period.Rates) {
			rates.PerMillion = PerMillionOf(period.Rates)
		}
		if period.Measured != nil {
			rates.Method, rates.PerGPUHour = string(period.Method), new(period.PerGPUHour())
			rates.Arithmetic = append(rates.Arithmetic, fitview.Explain(period, fits, tariff.Zone.Location)...)
		} else if period.Throughput.Input == nil {
			rates.Method = "set"
		}
		answer.Rates = append(answer.Rates, rates)
	}
	return answer
}

func (s *Server) getRates(w http.ResponseWriter, r *http.Request) error {
	at, err := s.timeParam(r, "at", time.Now())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, visibleRates(r.Context(), RatesAt(s.Tariff, at)))
}

const suggestionsRoute = ratesRoute + "/suggestions"

// Suggestions is the answer of /api/v1/rates/suggestions.
type Suggestions struct {
	Currency string                 `json:"currency"`
	Days     int                    `json:"days"`
	Pools    []statement.Suggestion `json:"pools"`
	// IfMeasured has the pools that are not measured and served enough requests for a fit.
	IfMeasured []costapi.PoolIfMeasured `json:"if_measured,omitempty"`
}

func (s *Server) getSuggestions(w http.ResponseWriter, r *http.Request) error {
	days, err := intParam(r, "days", 7, 366)
	if err != nil {
		return err
	}
	past := time.Duration(days) * 24 * time.Hour
	pools, err := s.Books.Suggest(r.Context(), past)
	if err != nil {
		return err
	}
	ifMeasured, err := s.ifMeasured(r.Context(), ledger.Range{From: time.Now().Add(-past).Truncate(time.Hour), To: time.Now()})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, Suggestions{s.Tariff.Currency, days, pools, ifMeasured})
}

// getTariff leaves out old fits, so that what collectors ask for does not grow. Older spans get the oldest fit that is left.
func (s *Server) getTariff(w http.ResponseWriter, _ *http.Request) error {
	const days = 3
	return writeJSON(w, http.StatusOK, s.Tariff.Within(time.Now().AddDate(0, 0, -days), time.Now().AddDate(0, 0, days)))
}
