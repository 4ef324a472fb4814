package ledger

import (
	"bytes"
	"cmp"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Grain is how finely totals are kept apart.
type Grain int

// The grains. Stores keep them by number.
const (
	// ByTeam has all that a bill needs.
	ByTeam Grain = iota
	// ByKey adds the API key and its owner.
	ByKey
)

// Grains lists them all.
var Grains = []Grain{ByTeam, ByKey}

// Dimensions are what the requests of one total have in common.
type Dimensions struct {
	pricing.Subject
	Team, TeamAlias string
	// Gateway is false for requests that only an engine reported.
	Gateway                 bool
	Key, KeyAlias, KeyOwner string
}

// DimensionsOf returns the dimensions of a request.
func DimensionsOf(r *match.Request, grain Grain) Dimensions {
	return Dimensions{
		Subject: pricing.SubjectOf(r), Team: r.Caller.Team, TeamAlias: r.Caller.TeamAlias, Gateway: r.Gateway,
		Key: r.Caller.Key, KeyAlias: r.Caller.KeyAlias, KeyOwner: r.Caller.KeyOwner,
	}.At(grain)
}

// At drops what a coarser grain does not keep apart.
func (d Dimensions) At(grain Grain) Dimensions {
	if grain != ByKey {
		d.Key, d.KeyAlias, d.KeyOwner = "", "", ""
	}
	return d
}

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
		Tokens: r.Tokens, GatewayCost: r.GatewayCost, GatewayZero: count(r.GatewayZero),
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
	c.GatewayCost += sighting.NanoUSD(sign) * other.GatewayCost
	c.GatewayZero += sign * other.GatewayZero
}

// Totals are counts by their dimensions.
type Totals map[Dimensions]*Counts

// Add adds sign times the counts.
func (t Totals) Add(d Dimensions, counts Counts, sign int64) {
	total := t[d]
	if total == nil {
		total = &Counts{}
		t[d] = total
	}
	if total.Add(counts, sign); *total == (Counts{}) {
		delete(t, d)
	}
}

// AddAll adds sign times other totals, at a grain.
func (t Totals) AddAll(other Totals, grain Grain, sign int64) {
	for dimensions, counts := range other {
		t.Add(dimensions.At(grain), *counts, sign)
	}
}

// Pack returns the totals as zstd-compressed records in the format of internal/disk/wire.
func (t Totals) Pack() []byte {
	records := make([]*Total, 0, len(t))
	for dimensions, counts := range t {
		records = append(records, &Total{Dimensions: dimensions, Counts: *counts})
	}
	return pack(records)
}

// AddPacked adds what Pack returned, at a grain.
func (t Totals) AddPacked(blob []byte, grain Grain) error {
	var codec wire.Codec
	var total Total
	data, err := inflate(blob)
	for data != "" && err == nil {
		total = Total{}
		data, err = codec.Next(data, &total)
		t.Add(total.At(grain), total.Counts, 1)
	}
	return err
}

// Total is one entry of Totals, in the form in which it is stored.
type Total struct {
	Dimensions
	Counts
}

// Fields implements wire.Record.
func (t *Total) Fields(c *wire.Codec) {
	for _, text := range [...]*string{&t.Team, &t.TeamAlias, &t.Model, &t.PublicModel, &t.Provider, &t.Service, &t.Key, &t.KeyAlias, &t.KeyOwner} {
		c.String(text)
	}
	c.Bool(&t.Served)
	c.Bool(&t.GatewayPriced)
	c.Bool(&t.Gateway)
	t.Tokens.Fields(c)
	for _, count := range [...]*int64{&t.Requests, &t.Failed, &t.CacheHits, &t.MissingUsage, &t.MissingSuccesses, &t.Flagged, (*int64)(&t.GatewayCost)} {
		c.Int(count)
	}
	c.Int(&t.GatewayZero)
}

// Compare orders requests by their end, and ties by their ids.
func Compare(a, b sighting.ID) int {
	if a.End != b.End {
		return cmp.Compare(a.End, b.End)
	}
	return cmp.Or(cmp.Compare(a.Start, b.Start), bytes.Compare(a.Trace[:], b.Trace[:]), bytes.Compare(a.Span[:], b.Span[:]))
}
