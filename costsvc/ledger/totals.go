package ledger

import (
	"bytes"
	"cmp"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/pricing"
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
	Organization            string
}

// DimensionsOf returns the dimensions of a request.
func DimensionsOf(r *match.Request, grain Grain) Dimensions {
	return Dimensions{
		Subject: pricing.SubjectOf(r), Team: r.Caller.Team, TeamAlias: r.Caller.TeamAlias, Gateway: r.Gateway,
		Key: r.Caller.Key, KeyAlias: r.Caller.KeyAlias, KeyOwner: r.Caller.KeyOwner, Organization: r.Caller.Organization,
	}.At(grain)
}

// At drops what a coarser grain does not keep apart.
func (d Dimensions) At(grain Grain) Dimensions {
	if grain != ByKey {
		d.Key, d.KeyAlias, d.KeyOwner = "", "", ""
	}
	return d
}

// Counts are what adds up: requests, failures, cache hits, tokens and the gateway's cost.
type Counts = requestlog.Counts

// CountsOf returns what one request adds.
func CountsOf(r *match.Request) Counts { return requestlog.CountsOf(r) }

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

// addRequest books each engine's part of a request, and returns their number.
func (t Totals) addRequest(r *match.Request, grain Grain) (parts int) {
	for part, counts := range requestlog.Parts(r) {
		t.Add(DimensionsOf(part, grain), counts, 1)
		parts++
	}
	return parts
}

// AddAll adds sign times other totals, at a grain.
func (t Totals) AddAll(other Totals, grain Grain, sign int64) {
	for dimensions, counts := range other {
		t.Add(dimensions.At(grain), *counts, sign)
	}
}

// TotalsOf adds up rows of the request log.
func TotalsOf(rows []*requestlog.Row, grain Grain) Totals {
	totals := make(Totals, len(rows))
	for _, row := range rows {
		dimensions := DimensionsOf(&row.Request, grain)
		dimensions.Subject = row.Subject()
		totals.Add(dimensions, row.Counts, 1)
	}
	return totals
}

// Rows is the inverse of TotalsOf.
func (t Totals) Rows() []*requestlog.Row {
	rows := make([]*requestlog.Row, 0, len(t))
	for d, counts := range t {
		row := &requestlog.Row{Counts: *counts}
		row.SetSubject(d.Subject)
		row.Gateway, row.Caller = d.Gateway, sighting.Caller{Team: d.Team, TeamAlias: d.TeamAlias, Key: d.Key, KeyAlias: d.KeyAlias, KeyOwner: d.KeyOwner, Organization: d.Organization}
		rows = append(rows, row)
	}
	return rows
}

// Compare orders requests by their end, and ties by their ids.
func Compare(a, b sighting.ID) int {
	if a.End != b.End {
		return cmp.Compare(a.End, b.End)
	}
	return cmp.Or(cmp.Compare(a.Start, b.Start), bytes.Compare(a.Trace[:], b.Trace[:]), bytes.Compare(a.Span[:], b.Span[:]))
}
