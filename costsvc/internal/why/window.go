package why

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	slicesPerWindow = 16
	// usualDays is the most earlier days that are read besides that of a week ago.
	usualDays = 3
	// mostRead bounds the requests that are read of the period and of the one before. An earlier day gets a quarter.
	mostRead = 20_000
	week     = 7 * day
)

// loadOf weighs fresh input, cached input and output as engines typically spend their time on them.
var loadOf = [3]float64{1, 0.1, 5}

// window is what was read of one period.
type window struct {
	Period
	weekAgo bool
	// crossesWeekend is set if the period before had other kinds of day, and mayDrift if its traffic may differ merely by being earlier.
	crossesWeekend, mayDrift bool

	// weight is how many requests each one that was read stands for.
	weight float64
	sample []*cell
	// aliases are those of the teams.
	aliases map[string]string
	bill    bill
}

func (w *window) span() requestlog.Span { return requestlog.SpanOf(w.From, w.To) }

// weekends lists whether each day of the period is a Saturday or a Sunday.
func (p Period) weekends() (days []bool) {
	note := func(at time.Time) { days = append(days, at.Weekday() == time.Saturday || at.Weekday() == time.Sunday) }
	for at := p.From; at.Before(p.To); at = at.Add(day) {
		note(at)
	}
	note(p.To.Add(-1))
	return days
}

// windowsOf returns the period, the one before, and the same hours on earlier days of the same kind that begin no sooner than first.
func windowsOf(p Period, first time.Time) []*window {
	before := p.previous()
	all := []*window{{Period: p}, {Period: before}}
	if all[0].mayDrift = p.length()%day != 0 && p.length() < week || before.From.Before(first); p.length() >= week {
		return all
	}
	all[0].crossesWeekend = !slices.Equal(p.weekends(), before.weekends())
	for days := 1; days <= 7; days++ {
		from := p.From.AddDate(0, 0, -days)
		then := Period{from, from.Add(p.length())}
		if !from.Before(first) && !then.To.After(p.From) && slices.Equal(p.weekends(), then.weekends()) && (days == 7 || len(all) < 2+usualDays) {
			all = append(all, &window{Period: then, weekAgo: days == 7})
		}
	}
	return all
}

// read fills the windows, and drops the earlier days on which there was nothing.
func (e *explainer) read(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(4)
	for i, w := range e.windows {
		most := int64(mostRead)
		if i > 1 {
			most /= 4
		}
		tasks.Go(func() error { return e.readSample(ctx, w, most) })
		tasks.Go(func() error { return e.readBill(ctx, w) })
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	e.windows = append(e.windows[:2], slices.DeleteFunc(e.windows[2:], func(w *window) bool { return len(w.sample) == 0 })...)
	return nil
}

func (e *explainer) readSample(ctx context.Context, w *window, size int64) error {
	query := requestlog.ProfileQuery{Selection: e.Selection, Slices: slicesPerWindow, Size: size}
	query.Span, w.weight, w.aliases = w.span(), 1, make(map[string]string)
	if w.From.Before(e.kept) {
		return nil // the totals still tell of the cost
	}
	return e.log.Profiles(ctx, query, func(p *requestlog.Profile) {
		w.weight, w.aliases[p.Team] = float64(p.OneIn), max(w.aliases[p.Team], p.TeamAlias)
		w.sample = append(w.sample, cellOf(p, w.weight))
	})
}

func cellOf(p *requestlog.Profile, weight float64) *cell {
	scaled := func(n int64) float64 { return weight * float64(n) }
	c := &cell{
		slice: min(int(p.Slice), slicesPerWindow-1), selected: p.Selected != 0, team: p.Team, model: p.Model, errorType: p.ErrorType, server: server{p.Replica, p.Endpoint, p.Timed},
		calls: scaled(p.Calls), failed: scaled(p.Failed), input: scaled(p.Input), cached: scaled(p.Cached), output: scaled(p.Output),
	}
	switch status := match.Status(p.Status); {
	case status == match.StatusCacheHit:
		c.requests, c.hits, c.input, c.cached, c.output = c.calls, c.calls, 0, 0, 0
	case status == match.StatusOK:
		c.requests, c.succeeded = c.calls, c.calls
		for phase, micros := range phasesOf(p) {
			c.seconds[phase] = scaled(micros) / 1e6
		}
	case p.Replica != "":
		c.requests = c.calls
	}
	c.worth = [3]float64{loadOf[0] * fresh(c), loadOf[1] * c.cached, loadOf[2] * c.output}
	return c
}

// phasesOf add up to the duration.
func phasesOf(p *requestlog.Profile) [phases]int64 {
	switch p.Timed {
	case requestlog.AllPhases:
		return [phases]int64{queue: p.Queue, prefill: p.Prefill, decode: p.Decode, gateway: p.Duration - p.Queue - p.Prefill - p.Decode}
	case requestlog.OnlyFirstToken:
		return [phases]int64{queue: p.Queue, prefill: p.FirstToken - p.Queue, decode: p.Duration - p.FirstToken}
	default:
		return [phases]int64{unknown: p.Duration}
	}
}

// sampled is all that the caller may see, whether or not it is selected.
func (e *explainer) sampled() (v view) {
	for _, w := range e.windows {
		v = append(v, side{w, w.sample, w.sample, w.weight})
	}
	return v
}
