package requestlog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// Price is what a subject's tokens cost during a span.
type Price struct {
	Span
	Currency, Pool, State string
	// PerUnit is in units of 10^-CostDecimals, and GPUHour in those of a rate. NoRate means that there is none.
	PerUnit gputime.Vector
	GPUHour int64
}

// NoRate is stored for a rate that is unknown. The views show NULL.
const NoRate = -1

// PriceColumns are the stored names of Price.Pointers.
var PriceColumns = func() []string {
	names := []string{"from_ns", "until_ns", "currency", "pool", "pricing", "gpu_hour_rate"}
	for _, term := range terms {
		names = append(names, term.rate)
	}
	return names
}()

// Pointers returns the places of the price's columns.
func (p *Price) Pointers() []any {
	pointers := []any{&p.From, &p.To, &p.Currency, &p.Pool, &p.State, &p.GPUHour}
	for _, rate := range p.PerUnit.Terms() {
		pointers = append(pointers, rate)
	}
	return pointers
}

// PriceList has the prices of one subject, which cover all time.
type PriceList struct {
	Subject *Row
	Prices  []Price
}

func pricesOf(subject *Row, periods []period) (prices []Price) {
	for _, in := range periods {
		charge := in.charge(subject)
		price := Price{Currency: in.basis.Tariff.Currency, Pool: charge.Pool, State: string(charge.State), GPUHour: NoRate}
		price.PerUnit = gputime.Vector{Input: NoRate, CachedInput: NoRate, Output: NoRate}
		if rates := charge.Rates; rates != nil {
			if price.PerUnit = perUnitOf(rates); rates.Measured != nil && rates.Measured.GPUHour.IsPositive() {
				price.GPUHour = perToken(rates.Measured.GPUHour)
			}
		}
		if last := len(prices) - 1; last >= 0 {
			if price.Span = prices[last].Span; price == prices[last] {
				prices[last].To = in.To
				continue
			}
		}
		price.Span = in.Span
		prices = append(prices, price)
	}
	return prices
}

// publisher keeps the table of prices, which the views join, equal to what the API charges.
type publisher struct {
	mu       sync.Mutex
	timeline func(context.Context) (Timeline, error)
	done     map[pricing.Subject]bool
}

// SetTimeline says where prices come from. Until it is called, none are published.
func (l *Log) SetTimeline(timeline func(context.Context) (Timeline, error)) {
	l.prices.mu.Lock()
	defer l.prices.mu.Unlock()
	l.prices.timeline, l.prices.done = timeline, make(map[pricing.Subject]bool)
}

// PublishNew publishes the prices of those subjects that this process has not published yet.
func (l *Log) PublishNew(ctx context.Context, subjects []pricing.Subject) error {
	l.prices.mu.Lock()
	defer l.prices.mu.Unlock()
	var row Row
	fresh := newTotals(SubjectFields)
	for _, subject := range subjects {
		if !l.prices.done[subject] {
			row.SetSubject(subject)
			fresh.Add(&row)
		}
	}
	return l.publish(ctx, fresh.Rows)
}

// PublishAll publishes the prices of every subject that has usage.
func (l *Log) PublishAll(ctx context.Context) error {
	layout, err := l.Layout(ctx)
	if err != nil {
		return err
	}
	used, err := l.Used(ctx)
	if err != nil {
		return err
	}
	subjects, err := l.distinct(ctx, layout, used, SubjectFields)
	if err != nil {
		return err
	}
	l.prices.mu.Lock()
	defer l.prices.mu.Unlock()
	return l.publish(ctx, subjects)
}

// publish writes only the lists that differ from the stored ones.
func (l *Log) publish(ctx context.Context, subjects []*Row) error {
	if l.prices.timeline == nil || len(subjects) == 0 {
		return nil
	}
	timeline, err := l.prices.timeline(ctx)
	if err != nil {
		return err
	}
	stored, err := l.storedPrices(ctx)
	if err != nil {
		return err
	}
	var changed []PriceList
	periods := timeline.periods(allTime, func(*Basis) []time.Time { return nil })
	for _, subject := range subjects {
		if prices := pricesOf(subject, periods); !slices.Equal(prices, stored[subject.Subject()]) {
			changed = append(changed, PriceList{subject, prices})
		}
	}
	if len(changed) > 0 {
		if err := l.ReplacePrices(ctx, changed); err != nil {
			return err
		}
	}
	for _, subject := range subjects {
		l.prices.done[subject.Subject()] = true
	}
	return nil
}

// Subjects returns those whose prices any replica has published, which it does before it stores their requests.
func (l *Log) Subjects(ctx context.Context) (subjects []pricing.Subject, err error) {
	var row Row
	err = l.Query(ctx, union([]string{l.sql.Prices}, "SELECT DISTINCT "+List(`r."%"`, SubjectFields), ""), Pointers(SubjectFields, &row), func() error {
		subjects = append(subjects, row.Subject())
		return nil
	})
	return subjects, err
}

func (l *Log) storedPrices(ctx context.Context) (map[pricing.Subject][]Price, error) {
	var row Row
	var price Price
	stored := make(map[pricing.Subject][]Price)
	query := "SELECT " + List(`r."%"`, SubjectFields)
	for _, name := range PriceColumns {
		query += ", " + column(name)
	}
	return stored, l.Query(ctx, query+" FROM ("+l.sql.Prices+") AS r ORDER BY r.from_ns", append(Pointers(SubjectFields, &row), price.Pointers()...), func() error {
		stored[row.Subject()] = append(stored[row.Subject()], price)
		return nil
	})
}
