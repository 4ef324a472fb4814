package ledger

import (
	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/internal/disk/wire"
)

// Pack returns the totals as SQLite's schema 4 has them.
func (t Totals) Pack() []byte {
	records := make([]*Total, 0, len(t))
	for dimensions, counts := range t {
		records = append(records, &Total{Dimensions: dimensions, Counts: *counts})
	}
	if len(records) == 0 {
		return []byte{}
	}
	return chunkdata.Compress(nil, wire.Encode(records))
}

// AddPacked adds what Pack returned, at a grain.
func (t Totals) AddPacked(blob []byte, grain Grain) error {
	var codec wire.Codec
	var total Total
	data, err := chunkdata.Inflate(blob)
	for data != "" && err == nil {
		total = Total{}
		data, err = codec.Next(data, &total)
		t.Add(total.At(grain), total.Counts, 1)
	}
	return err
}

// Total is one entry of Totals, as Pack writes it.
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
