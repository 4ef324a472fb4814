package requestlog

import (
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Counts are what adds up.
type Counts struct {
	// Requests counts calls that succeeded or that an engine served.
	Requests int64
	// Failed counts failed attempts, also those that a retry made good.
	Failed    int64
	CacheHits int64
	// MissingUsage counts calls that may have used a GPU and reported no tokens. MissingSuccesses are those that succeeded.
	MissingUsage, MissingSuccesses int64
	// Flagged counts calls with a figure that could not be true.
	Flagged     int64
	Tokens      sighting.Tokens
	Work        gputime.Work
	GatewayCost sighting.NanoUSD
	// GatewayZero counts calls whose tokens the gateway priced at 0.
	GatewayZero int64
}

// CountsOf returns what one request adds.
func CountsOf(r *match.Request) Counts {
	count := func(condition bool) int64 {
		if condition {
			return 1
		}
		return 0
	}
	failed, missing := r.Status == match.StatusFailed, r.Usage == match.UsageMissing
	return Counts{
		Requests: count(!failed || r.Served), Failed: count(failed || r.Retried), CacheHits: count(r.Status == match.StatusCacheHit),
		MissingUsage: count(missing), MissingSuccesses: count(missing && !failed), Flagged: count(r.Fault != ""),
		Tokens: r.Tokens, Work: r.Work, GatewayCost: r.GatewayCost, GatewayZero: count(r.GatewayZero),
	}
}

// Add adds sign times other.
func (c *Counts) Add(other Counts, sign int64) {
	c.Requests += sign * other.Requests
	c.Failed += sign * other.Failed
	c.CacheHits += sign * other.CacheHits
	c.MissingUsage += sign * other.MissingUsage
	c.MissingSuccesses += sign * other.MissingSuccesses
	c.Flagged += sign * other.Flagged
	c.Tokens.Add(other.Tokens, sign)
	c.Work.Add(other.Work, sign)
	c.GatewayCost += sighting.NanoUSD(sign) * other.GatewayCost
	c.GatewayZero += sign * other.GatewayZero
}

// Billable returns all that a price can depend on.
func (c *Counts) Billable() gputime.Usage {
	return gputime.Usage{Tokens: c.Tokens, Work: c.Work, Requests: c.Requests - c.CacheHits}
}

// WithoutWork returns the counts as earlier releases kept them.
func (c *Counts) WithoutWork() Counts {
	earlier := *c
	earlier.Work = gputime.Work{}
	return earlier
}
