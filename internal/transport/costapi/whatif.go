package costapi

import "github.com/shopspring/decimal"

// PoolIfMeasured is what measuring would change in a pool with throughputs or set prices.
type PoolIfMeasured struct {
	Pool string `json:"pool"`
	// Methods are those of the fits.
	Methods []string         `json:"methods"`
	Teams   []TeamIfMeasured `json:"teams"`
	// LeftOut counts the requests to models with too few for a fit. They are in neither amount.
	LeftOut int64 `json:"requests_left_out"`
}

// TeamIfMeasured is one team's usage of a pool, priced both ways.
type TeamIfMeasured struct {
	Team      string  `json:"team"`
	TeamAlias string  `json:"team_alias,omitempty"`
	Now       Portion `json:"now"`
	Measured  Portion `json:"measured"`
}

// Portion is a part of a pool's charges. Share is nil where there are none.
type Portion struct {
	Amount decimal.Decimal  `json:"amount"`
	Share  *decimal.Decimal `json:"share"`
}
