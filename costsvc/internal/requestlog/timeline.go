package requestlog

import (
	"math"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Payer is who a statement charges: a cost centre, or nobody for a cause.
type Payer struct{ CostCentre, Cause string }

// Basis says what requests cost and who pays, from a time on.
type Basis struct {
	// From is in Unix nanoseconds.
	From   int64
	Tariff *pricing.Tariff
	// Payer is needed only to filter or group by cost centre or cause. PayerChanges are the times at which its answers can change.
	Payer        func(r *Row, at time.Time) Payer
	PayerChanges []time.Time
	// ChargesExternal is set where spend at providers is converted and charged.
	ChargesExternal bool
}

// Timeline covers all time: a closed month has its frozen basis, and the rest the configured one.
type Timeline struct {
	// Zone is that of days and hours.
	Zone *time.Location
	// Bases are in order, and the first is from 0.
	Bases []Basis
}

// Uniform returns the timeline of one tariff.
func Uniform(tariff *pricing.Tariff) Timeline {
	return Timeline{Zone: tariff.Zone.Location, Bases: []Basis{{Tariff: tariff}}}
}

// At returns the basis at a time in Unix nanoseconds.
func (t Timeline) At(at int64) *Basis {
	i := len(t.Bases) - 1
	for i > 0 && t.Bases[i].From > at {
		i--
	}
	return &t.Bases[i]
}

// period is a span in which no price changes.
type period struct {
	Span
	basis *Basis
}

func (p period) start() time.Time { return time.Unix(0, p.From) }

// charge has the state, pool and rates of a row.
func (p period) charge(r *Row) pricing.Charge {
	return p.basis.Tariff.Price(r.Subject(), sighting.Tokens{}, p.start())
}

var allTime = Span{0, math.MaxInt64}

// periods cuts a span wherever the basis or a price changes, and at the further times that more returns.
func (t Timeline) periods(span Span, more func(*Basis) []time.Time) (periods []period) {
	for i := range t.Bases {
		basis, own := &t.Bases[i], span.intersect(Span{t.Bases[i].From, math.MaxInt64})
		if i+1 < len(t.Bases) {
			own.To = min(own.To, t.Bases[i+1].From)
		}
		if own.isEmpty() {
			continue
		}
		cuts := append(basis.Tariff.Changes(), more(basis)...)
		if basis.ChargesExternal {
			for _, rate := range basis.Tariff.USD {
				cuts = append(cuts, rate.From)
			}
		}
		slices.SortFunc(cuts, time.Time.Compare)
		for _, cut := range cuts {
			if cut.After(time.Unix(0, own.From)) && cut.Before(time.Unix(0, own.To)) {
				periods, own.From = append(periods, period{Span{own.From, cut.UnixNano()}, basis}), cut.UnixNano()
			}
		}
		periods = append(periods, period{own, basis})
	}
	return periods
}

// offsetChanges returns the times in a span at which the zone's clocks are set.
func (t Timeline) offsetChanges(span Span) (changes []time.Time) {
	for at := time.Unix(0, span.From).In(t.Zone); ; changes = append(changes, at) {
		if _, at = at.ZoneBounds(); at.IsZero() || !at.Before(time.Unix(0, span.To)) {
			return changes
		}
	}
}

// offset is how many nanoseconds the zone is ahead of UTC when a period starts.
func (t Timeline) offset(p period) int64 {
	_, seconds := p.start().In(t.Zone).Zone()
	return int64(seconds) * int64(time.Second)
}
