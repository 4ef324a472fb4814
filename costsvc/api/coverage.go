package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/coverage"
)

const coverageRoute = "/api/v1/coverage"

// Coverage is the answer of /api/v1/coverage.
type Coverage struct {
	Pools []PoolCoverage `json:"pools"`
}

// CoverageCounts are the tokens that the engines and the ledger have for the same time.
type CoverageCounts struct {
	EngineTokens int64 `json:"engine_tokens"`
	LedgerTokens int64 `json:"ledger_tokens"`
	// Ratio is nil when unknown.
	Ratio *decimal.Decimal `json:"ratio"`
}

// CoverageByKind has both kinds of token together and apart.
type CoverageByKind struct {
	CoverageCounts
	Input  CoverageCounts `json:"input"`
	Output CoverageCounts `json:"output"`
}

// PoolCoverage is one pool's.
type PoolCoverage struct {
	Pool string `json:"pool"`
	CoverageByKind
	// ComparedSeconds is how much of the range both sides observed.
	ComparedSeconds float64         `json:"compared_seconds"`
	Models          []ModelCoverage `json:"models"`
}

// ModelCoverage is one model's, by the engines' name for it.
type ModelCoverage struct {
	Model string `json:"model"`
	CoverageByKind
}

func coverageByKind(c coverage.Counts) CoverageByKind {
	counts := func(engine, ledger int64) CoverageCounts {
		return CoverageCounts{engine, ledger, coverage.Ratio(ledger, engine)}
	}
	return CoverageByKind{counts(c.Engine.Total(), c.Ledger.Total()), counts(c.Engine.Input, c.Ledger.Input), counts(c.Engine.Output, c.Ledger.Output)}
}

// AddCoverage serves the monitor's comparisons.
func (s *Server) AddCoverage(monitor *coverage.Monitor) {
	s.engines = monitor
	s.addRead("GET "+coverageRoute, func(w http.ResponseWriter, r *http.Request) error {
		within, err := s.rangeParams(r, allTime)
		if err != nil {
			return err
		}
		comparisons, err := monitor.Compare(r.Context(), s.Tariff, within)
		if err != nil {
			return err
		}
		answer := Coverage{Pools: []PoolCoverage{}}
		for _, c := range comparisons {
			pool := PoolCoverage{c.Pool, coverageByKind(c.Counts), c.Compared.Seconds(), []ModelCoverage{}}
			for _, model := range c.Models {
				pool.Models = append(pool.Models, ModelCoverage{model.Model, coverageByKind(model.Counts)})
			}
			answer.Pools = append(answer.Pools, pool)
		}
		return writeJSON(w, http.StatusOK, answer)
	})
}

// Coverage compares the engines with the ledger between two times or dates. Either may be "".
func (c *Client) Coverage(ctx context.Context, from, to string) (*Coverage, error) {
	return call[Coverage](ctx, c, http.MethodGet, coverageRoute, url.Values{"from": {from}, "to": {to}})
}
