package why

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
)

type phase int

const (
	queue phase = iota
	prefill
	decode
	gateway
	// unknown is the whole of a request of which only the duration is known.
	unknown
	phases
)

func (p phase) String() string {
	return [...]string{"queue", "prefill", "decode", "gateway", "unknown"}[p]
}

// server is a replica, or where no engine span names one the address that the gateway called.
type server struct {
	replica, address string
	timed            requestlog.Timed
}

// cell adds up calls that are alike.
type cell struct {
	slice                  int
	selected               bool
	team, model, errorType string
	server                 server

	calls, failed float64
	// requests were answered or used an engine. hits are those that the gateway's cache answered, and succeeded the others that did not fail.
	requests, hits, succeeded float64
	input, cached, output     float64
	// seconds are those of the requests that succeeded.
	seconds [phases]float64
	// worth is what the fresh input, the cached input and the output count for: money, or load on an engine.
	worth [3]float64
}

// A quantity adds up over cells.
type quantity func(*cell) float64

func calls(c *cell) float64     { return c.calls }
func failed(c *cell) float64    { return c.failed }
func requests(c *cell) float64  { return c.requests }
func served(c *cell) float64    { return c.requests - c.hits }
func succeeded(c *cell) float64 { return c.succeeded }
func input(c *cell) float64     { return c.input }
func cached(c *cell) float64    { return c.cached }
func fresh(c *cell) float64     { return c.input - c.cached }
func output(c *cell) float64    { return c.output }
func tokens(c *cell) float64    { return c.input + c.output }
func worth(c *cell) float64     { return c.worth[0] + c.worth[1] + c.worth[2] }

func duration(c *cell) (total float64) {
	for _, seconds := range c.seconds {
		total += seconds
	}
	return total
}

func (p phase) seconds(c *cell) float64 { return c.seconds[p] }

// units are what a phase's time is roughly proportional to. Prefill has a fixed part too.
func (p phase) units(c *cell) float64 {
	switch {
	case c.succeeded == 0 || (p == unknown) != (c.server.timed == requestlog.OnlyDuration):
		return 0
	case p == prefill:
		return fresh(c) + 200*c.succeeded
	case p == decode && c.output > c.succeeded:
		return c.output - c.succeeded // prefill makes the first token
	case p == unknown:
		return c.output + fresh(c)/100 + c.succeeded
	default:
		return c.succeeded
	}
}

// side is one period's cells.
type side struct {
	*window
	// cells give the figures, and sample their spread over time. Each call that was read for cells stands for weight calls.
	cells, sample []*cell
	weight        float64
}

func (s side) sum(of quantity) (total float64) {
	for _, c := range s.cells {
		total += of(c)
	}
	return total
}

func (s side) per(of, unit quantity) float64 { return divide(s.sum(of), s.sum(unit)) }

func divide(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// view is the same requests in the period, in the one before, and at the same hours of earlier days.
type view []side

func (v view) now() side     { return v[0] }
func (v view) before() side  { return v[1] }
func (v view) usual() []side { return v[2:] }

func (v view) change(of quantity) float64 { return v.now().sum(of) - v.before().sum(of) }

func (v view) empty() view {
	parts := slices.Clone(v)
	for i := range parts {
		parts[i].cells, parts[i].sample = nil, nil
	}
	return parts
}

func (v view) where(keep func(*cell) bool) view {
	parts := v.empty()
	drop := func(c *cell) bool { return !keep(c) }
	for i, s := range v {
		parts[i].cells, parts[i].sample = slices.DeleteFunc(slices.Clone(s.cells), drop), slices.DeleteFunc(slices.Clone(s.sample), drop)
	}
	return parts
}

func (v view) selected() view { return v.where(func(c *cell) bool { return c.selected }) }

type group struct {
	name string
	view
}

// split returns the groups in the order of their names.
func (v view) split(by func(*cell) string) (groups []group) {
	parts := make(map[string]view)
	of := func(c *cell) view {
		name := by(c)
		if parts[name] == nil {
			parts[name] = v.empty()
		}
		return parts[name]
	}
	for i, s := range v {
		for _, c := range s.cells {
			part := &of(c)[i]
			part.cells = append(part.cells, c)
		}
		for _, c := range s.sample {
			part := &of(c)[i]
			part.sample = append(part.sample, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		groups = append(groups, group{name, parts[name]})
	}
	return groups
}

func byTeam(c *cell) string   { return c.team }
func byModel(c *cell) string  { return c.model }
func byServer(c *cell) string { return cmp.Or(c.server.replica, c.server.address) }
