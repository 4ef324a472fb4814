package requestlog

import (
	"slices"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Row is one request, or the total of those that agree in the keys of a grain.
type Row struct {
	match.Request
	// Ordinal tells apart the requests that ended in the same nanosecond.
	Ordinal       int64
	GatewayPriced bool
	// IsPrefill marks the second row of a request that two engines served.
	IsPrefill bool
	Counts    Counts
}

// Subject returns what decides the row's price.
func (r *Row) Subject() pricing.Subject {
	subject := pricing.SubjectOf(&r.Request)
	subject.GatewayPriced = r.GatewayPriced
	return subject
}

// SetSubject is the inverse of Subject.
func (r *Row) SetSubject(s pricing.Subject) {
	r.Model, r.PublicModel, r.Provider, r.Service, r.Served, r.GatewayPriced = s.Model, s.PublicModel, s.Provider, s.Service, s.Served, s.GatewayPriced
	r.Endpoint = s.Endpoint
}

// AsRequest returns a copy of the whole request, with the figures that are stored among its counts.
func (r *Row) AsRequest() *match.Request {
	request := r.Request
	request.Tokens, request.GatewayCost, request.GatewayZero = r.Counts.Tokens, r.Counts.GatewayCost, r.Counts.GatewayZero > 0
	request.Work = r.Counts.Work
	request.Tokens.Add(r.Other.Tokens, 1)
	request.Work.Add(r.Other.Work, 1)
	return &request
}

// projection is some fields of a row, as a record that lives only in memory.
type projection struct {
	row    *Row
	fields []*Field
}

// Fields implements wire.Record.
func (p *projection) Fields(c *wire.Codec) {
	for _, f := range p.fields {
		switch {
		case f.text != nil:
			c.String(f.text(p.row))
		case f.number != nil:
			c.Int(f.number(p.row))
		case f.flag != nil:
			c.Bool(f.flag(p.row))
		case f.list != nil:
			c.Strings(f.list(p.row))
		default:
			c.ID(f.id(p.row))
		}
	}
}

// Encoder turns rows into bytes that are equal when the fields are. The zero value is ready.
type Encoder struct {
	codec  wire.Codec
	record projection
	buffer []byte
}

// Key returns bytes that last until the next call.
func (e *Encoder) Key(fields []*Field, r *Row) []byte {
	e.record = projection{r, fields}
	e.buffer = e.codec.Append(e.buffer[:0], &e.record)
	return e.buffer
}

// AppendBatch appends requests, which are in the order of their ends, as a batch: rows on their way to a store.
// A batch takes half the memory of the requests, and holds on to none of their sightings.
func AppendBatch(batch []byte, requests []*match.Request) []byte {
	const sample = 256 // enough rows to tell how much room all need
	var encoder Encoder
	row := Row{Ordinal: -1}
	for i, request := range requests {
		isPrefill := false
		for part, counts := range Parts(request) {
			ordinal := int64(0)
			if request.End == row.End {
				ordinal = row.Ordinal + 1
			}
			row = Row{Request: *part, Ordinal: ordinal, GatewayPriced: pricing.SubjectOf(part).GatewayPriced, IsPrefill: isPrefill, Counts: counts}
			batch, isPrefill = append(batch, encoder.Key(Fields, &row)...), true
		}
		if i == sample {
			batch = slices.Grow(batch, len(batch)/sample*(len(requests)-i)*9/8)
		}
	}
	return batch
}

// EachRow sets the row to one of a batch after another, and calls visit.
func EachRow(batch []byte, row *Row, visit func() error) (err error) {
	var codec wire.Codec
	for rest, record := string(batch), (&projection{row, Fields}); rest != "" && err == nil; {
		*row = Row{}
		if rest, err = codec.Next(rest, record); err == nil {
			err = visit()
		}
	}
	return err
}

// Totals adds rows up by the keys of a grain.
type Totals struct {
	keys    []*Field
	encoder Encoder
	index   map[string]*Row
	// Rows have only those keys and the counts.
	Rows []*Row
}

// NewTotals returns empty totals.
func NewTotals(grain Grain) *Totals { return newTotals(KeysAt(grain)) }

func newTotals(keys []*Field) *Totals { return &Totals{keys: keys, index: make(map[string]*Row)} }

// Add counts a row, and keeps nothing of it.
func (t *Totals) Add(r *Row) {
	key := t.encoder.Key(t.keys, r)
	total := t.index[string(key)]
	if total == nil {
		total = new(Row)
		own := string(key)
		_, _ = new(wire.Codec).Next(own, &projection{total, t.keys}) // it was encoded just now
		t.index[own], t.Rows = total, append(t.Rows, total)
	}
	total.Counts.Add(r.Counts, 1)
}
