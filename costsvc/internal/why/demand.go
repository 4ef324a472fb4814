package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// factor is one of those whose product is what requests are worth.
type factor int

const (
	volume factor = iota
	modelMix
	contextLength
	outputLength
	cacheHits
	price
	factors
)

var causes = [factors]costapi.Cause{costapi.Volume, costapi.ModelMix, costapi.ContextLength, costapi.OutputLength, costapi.CacheHits, costapi.Price}

var (
	totalWorth   = metric{of: worth, events: requests, spread: 1.3, run: 20, factor: 1.5}
	totalVolume  = metric{of: requests, events: requests, spread: 1, run: 20, factor: 1.5}
	meanInput    = metric{of: input, unit: served, events: served, spread: 0.8, run: 20, factor: 1.4}
	meanOutput   = metric{of: output, unit: served, events: served, spread: 0.8, run: 20, factor: 1.4}
	prefixMisses = metric{of: fresh, unit: input, events: served, spread: 0.6, run: 5, factor: 1.25}
	answerMisses = metric{of: served, unit: requests, events: served, spread: 0.7, run: 5, factor: 1.25}
)

// shape is a mean request to one model.
type shape struct {
	share, served, input, output, cachedShare float64
	// unit is the worth of a fresh, a cached and an output token, and fixed that of a request which has no tokens.
	unit  [3]float64
	fixed float64
}

func shapeOf(s side, allRequests float64) shape {
	m := shape{
		share: divide(s.sum(requests), allRequests), served: s.per(served, requests),
		input: s.per(input, served), output: s.per(output, served), cachedShare: s.per(cached, input),
	}
	for i, amount := range []quantity{fresh, cached, output} {
		of := func(c *cell) float64 { return c.worth[i] }
		if m.unit[i] = s.per(of, amount); s.sum(amount) == 0 {
			m.fixed += s.per(of, served)
		}
	}
	return m
}

func (m shape) worth() float64 {
	return m.share * m.served * (m.input*((1-m.cachedShare)*m.unit[0]+m.cachedShare*m.unit[1]) + m.output*m.unit[2] + m.fixed)
}

// decompose is a price-volume-mix analysis: it moves one factor after another from its old value to its new one. The parts add up to the change in worth.
func decompose(v view) (parts [factors]float64) {
	then, now := v.before().sum(requests), v.now().sum(requests)
	if then == 0 || now == 0 {
		parts[volume] = v.change(worth)
		return parts
	}
	for _, model := range v.split(byModel) {
		m, to := shapeOf(model.before(), then), shapeOf(model.now(), now)
		// What one period lacks is taken from the other, so that it counts as no change.
		if m.share == 0 {
			m, m.share = to, 0
		}
		for i := range m.unit {
			m.unit[i] = cmp.Or(m.unit[i], to.unit[i])
		}
		last := model.before().sum(worth)
		step := func(f factor) { parts[f], last = parts[f]+now*m.worth()-last, now*m.worth() }
		step(volume)
		m.share = to.share
		step(modelMix)
		m.input = to.input
		step(contextLength)
		m.output = to.output
		step(outputLength)
		m.served, m.cachedShare = to.served, to.cachedShare
		step(cacheHits)
		parts[price] += model.now().sum(worth) - last
	}
	return parts
}

// shift is an unusual change in what some teams ask for.
type shift struct {
	view
	teams []string
	// drivers are the factors that moved, the weightiest first. amount is the worth that they account for.
	drivers []factor
	amount  float64
}

// shiftOf returns nil unless some factor moved in the direction.
func shiftOf(v view, direction int, teams ...string) *shift {
	parts, s := decompose(v), &shift{view: v, teams: teams}
	weight := func(f factor) float64 { return parts[f] * float64(direction) }
	for f, moved := range [factors]bool{
		volume:        totalVolume.moved(v) == direction,
		modelMix:      modelsMoved(v),
		contextLength: meanInput.moved(v) == direction,
		outputLength:  meanOutput.moved(v) == direction,
		cacheHits:     prefixMisses.moved(v) == direction || answerMisses.moved(v) == direction,
	} {
		if moved && weight(factor(f)) > 0 {
			s.drivers = append(s.drivers, factor(f))
		}
	}
	heavierFirst := func(a, b factor) int { return cmp.Compare(weight(b), weight(a)) }
	if len(s.drivers) == 0 {
		if totalWorth.moved(v) != direction {
			return nil
		}
		s.drivers = []factor{slices.MinFunc([]factor{volume, modelMix, contextLength, outputLength, cacheHits, price}, heavierFirst)}
	}
	for _, f := range s.drivers {
		s.amount += parts[f]
	}
	if slices.Contains(s.drivers, volume) && !meanInput.known(v.before()) {
		s.amount = v.change(worth) // a few earlier requests say nothing of the new ones' size
	}
	// New text lowers the share that is cached, though the cache serves as much as ever.
	size := v.before().per(input, served)
	hits := func(c *cell) float64 { return c.cached + size*c.hits }
	if lost := -float64(direction) * v.change(hits); len(s.drivers) > 1 && lost < 0.3*max(v.before().sum(hits), math.Abs(v.change(fresh))) {
		s.drivers = slices.DeleteFunc(s.drivers, func(f factor) bool { return f == cacheHits })
	}
	slices.SortStableFunc(s.drivers, heavierFirst)
	return s
}

func modelsMoved(v view) bool {
	model := risingModel(v)
	share := metric{unit: requests, events: requests, spread: 1, run: 20, factor: 1.5, of: func(c *cell) float64 { return when(c.model == model, c.requests) }}
	share.events = share.of
	return share.moved(v) > 0
}

// risingModel is the one whose share of the requests grew most.
func risingModel(v view) string {
	then, now := v.before().sum(requests), v.now().sum(requests)
	growth := func(g group) float64 {
		return divide(g.now().sum(requests), now) - divide(g.before().sum(requests), then)
	}
	return slices.MaxFunc(v.split(byModel), func(a, b group) int { return cmp.Compare(growth(a), growth(b)) }).name
}

func when(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}

// shifts returns those of each team. Teams that changed alike are one shift, because the cause is then none of them.
func shifts(v view, direction int) (all []*shift) {
	var alike [factors][]*shift
	teams := v.split(byTeam)
	for _, team := range teams {
		if s := shiftOf(team.view, direction, team.name); s != nil {
			alike[s.drivers[0]] = append(alike[s.drivers[0]], s)
		}
	}
	for f, same := range alike {
		if len(same) < 2 || (factor(f) != cacheHits && (len(same) < 3 || 2*len(same) < len(teams))) {
			all = append(all, same...)
			continue
		}
		joint := &shift{view: v.empty(), drivers: []factor{factor(f)}}
		for _, s := range same {
			joint.teams, joint.amount = append(joint.teams, s.teams...), joint.amount+s.amount
			for i, part := range s.view {
				joint.view[i].cells = append(joint.view[i].cells, part.cells...)
			}
		}
		all = append(all, joint)
	}
	return all
}

// describe sets the finding's cause and filters, and returns who did what. The selection is that of the shift's view, but for its teams.
func (e *explainer) describe(ctx context.Context, s *shift, selection requestlog.Selection, f *finding) (string, error) {
	const mostNamed = 50 // more would not fit a URL
	who := fmt.Sprintf("%d teams", len(s.teams))
	if f.Cause = causes[s.drivers[0]]; len(s.teams) <= mostNamed {
		f.Filters["team"] = s.teams
	}
	if len(s.teams) == 1 {
		who = e.teamName(s.teams[0])
	}
	var clauses []string
	for _, driver := range s.drivers {
		clauses = append(clauses, e.clause(s, driver))
	}
	what := list(clauses)
	if e.pruned() || len(s.teams) > 1 || s.amount < 0 || s.drivers[0] == modelMix || s.drivers[0] >= cacheHits {
		return who + " " + what, nil
	}
	selection.Filters = append(slices.Clone(selection.Filters), requestlog.Filter{Name: "team", Values: s.teams})
	session, err := e.mainConsumer(ctx, selection, "session", s.change(tokens))
	if err != nil {
		return "", err
	}
	if session != nil && float64(session.Requests) >= fewest*s.now().window.weight {
		f.Cause, f.Filters["session"] = costapi.Session, []string{session.ID}
		return fmt.Sprintf("session %s of %s made %s requests of %s tokens each, as an agent in a loop does", quoted(session.ID), who,
			whole(float64(session.Requests)), whole(float64(session.Tokens/session.Requests))), nil
	}
	key, err := e.mainConsumer(ctx, selection, "key", s.change(tokens))
	if key != nil {
		f.Filters["key"] = []string{key.ID}
		who += ", mostly with key " + quoted(cmp.Or(key.Alias, key.ID[:min(len(key.ID), costapi.ShortKey)])) + ","
	}
	return who + " " + what, err
}

// mainConsumer returns the session or key that accounts for most of a growth in tokens, if one does.
func (e *explainer) mainConsumer(ctx context.Context, selection requestlog.Selection, field string, growth float64) (*requestlog.Consumer, error) {
	const candidates = 20
	grown, now := make(map[string]float64), make(map[string]*requestlog.Consumer)
	for i, w := range e.windows[:2] {
		selection.Span = w.span()
		top, err := e.log.TopConsumers(ctx, selection, int64(w.weight), requestlog.Named(field), candidates)
		if err != nil {
			return nil, err
		}
		for _, consumer := range top {
			used := float64(consumer.Tokens)
			if i == 0 {
				grown[consumer.ID], now[consumer.ID] = used, &consumer
			} else {
				grown[consumer.ID] -= used
			}
		}
		if len(top) == 0 || growth <= 0 || (i == 0 && grown[top[0].ID] < growth/2) {
			break
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(now), func(a, b string) int { return cmp.Or(cmp.Compare(grown[b], grown[a]), strings.Compare(a, b)) }) {
		if growth > 0 && grown[id] >= growth/2 {
			return now[id], nil
		}
	}
	return nil, nil
}

func (e *explainer) clause(s *shift, driver factor) string {
	then, now := s.before(), s.now()
	moved := func(of, unit quantity, format func(float64) string) (string, string) {
		return format(now.per(of, unit)), format(then.per(of, unit))
	}
	switch driver {
	case volume:
		size := ""
		if then.sum(requests) < fewest && now.sum(served) > 0 && !slices.Contains(s.drivers, contextLength) {
			size = fmt.Sprintf(" of %s input tokens each", whole(now.per(input, served)))
		}
		return fmt.Sprintf("sent %s requests%s (%s before)", whole(now.sum(requests)), size, whole(then.sum(requests)))
	case modelMix:
		model := risingModel(s.view)
		is, was := moved(func(c *cell) float64 { return when(c.model == model, c.requests) }, requests, percent)
		return fmt.Sprintf("had %s of the requests go to %s (%s before)", is, modelName(model), was)
	case contextLength:
		is, was := moved(input, served, whole)
		return fmt.Sprintf("had prompts of %s tokens on average (%s before)", is, was)
	case outputLength:
		is, was := moved(output, served, whole)
		return fmt.Sprintf("got answers of %s tokens on average (%s before)", is, was)
	case cacheHits:
		if hits := func(c *cell) float64 { return c.hits }; math.Abs(now.per(hits, requests)-then.per(hits, requests)) > math.Abs(now.per(cached, input)-then.per(cached, input)) {
			is, was := moved(hits, requests, percent)
			return fmt.Sprintf("had %s of the requests answered from the gateway's cache (%s before)", is, was)
		}
		is, was := moved(cached, input, percent)
		return fmt.Sprintf("had %s of the input served from the prefix cache (%s before)", is, was)
	default:
		is, was := moved(worth, tokens, func(perToken float64) string { return e.money(perToken * 1e6) })
		return fmt.Sprintf("paid %s for a million tokens (%s before)", is, was)
	}
}

// filters returns the period's bounds with some filters.
func (e *explainer) filters(others url.Values) url.Values {
	all := url.Values{"from": {e.From.Format(timeLayout)}, "to": {e.To.Format(timeLayout)}}
	maps.Copy(all, others)
	return all
}
