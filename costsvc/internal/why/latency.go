package why

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	// leastDelay is the share by which the requests of a replica or a model must have become slower.
	leastDelay = 0.2
	// leastLoad is the share that a team must have added to the load of a model or a replica to be blamed for others' waiting.
	leastLoad = 0.25
	// lag is how much more than its peers a replica must have slowed.
	lag = 1.3
)

// pace is a phase's time for a unit of work, which does not change when requests get longer.
func (p phase) pace() metric {
	m := metric{of: p.seconds, unit: p.units, events: succeeded, run: 20}
	switch p {
	case queue:
		m.spread, m.factor = 2, 2
	case decode:
		m.spread, m.factor = 0.25, 1.3
	default:
		m.spread, m.factor = 0.6, 1.5
	}
	return m
}

// delays are seconds by phase, summed over requests.
type delays [phases]float64

func (d delays) total() float64 { return sum(d[:]) }

func (d delays) worst() phase { return phase(slices.Index(d[:], slices.Max(d[:]))) }

func (d *delays) add(other delays, times float64) {
	for p := range d {
		d[p] += times * other[p]
	}
}

// oldPace holds what each phase took for a unit of work in the period before.
type oldPace [phases]float64

// paceOf falls back on others' where the view has too few requests, as that of a new replica has.
func paceOf(v view, fallback *oldPace) (old oldPace) {
	for p := range phases {
		switch m := p.pace(); {
		case m.known(v.before()):
			old[p], _ = m.level(v.before())
		case fallback != nil:
			old[p] = fallback[p]
		default:
			old[p], _ = m.level(v[1+slices.IndexFunc(v[1:], m.known)]) // an earlier day, or else the period itself
		}
	}
	return old
}

// lost is how much longer the selected requests took than they would have at the old pace.
func (old oldPace) lost(v view) (d delays) {
	for _, c := range v.now().cells {
		for p := range phases {
			d[p] += when(c.selected, c.seconds[p]-old[p]*p.units(c))
		}
	}
	return d
}

// slowed lists the phases that did, for the selected requests or for all.
func slowed(v view, old oldPace) (all []phase) {
	own, lost := v.selected(), old.lost(v)
	baseline := own.now().sum(duration) - lost.total()
	for p := range phases {
		// Shorter requests that take as long as ever are not slower.
		longer := own.now().per(p.seconds, succeeded) > 1.1*own.before().per(p.seconds, succeeded)
		if !longer || lost[p] <= leastDelay/2*baseline || lost.total() < leastDelay*baseline {
			continue
		}
		m := p.pace()
		now, _ := m.level(v.now())
		isNew := !slices.ContainsFunc(v[1:], m.known) && v.now().sum(succeeded) >= 2*fewest*v.now().weight && now > (m.factor+m.spread)*old[p]
		if isNew || m.moved(own) > 0 || m.moved(v) > 0 {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b phase) int { return cmp.Compare(lost[b], lost[a]) })
	return all
}

// latencies finds the causes of a rise in the mean duration.
type latencies struct {
	*explainer
	// count is the selected requests of the period, and mean their duration in the one before.
	count, mean float64
	before      side
	blamed      []blame
}

// blame is a shift in demand for a model, with the seconds that it cost its own teams and the others.
type blame struct {
	*shift
	model       string
	own, others delays
}

func (b blame) total() float64 { return b.own.total() + b.others.total() }

func (e *explainer) latency(ctx context.Context) (costapi.Comparison, error) {
	all, result := e.sampled(), costapi.Comparison{Measure: costapi.Latency}
	v := all.selected()
	then, now := v.before().per(duration, succeeded), v.now().per(duration, succeeded)
	if why := e.scarcity(v, succeeded, "successful requests"); why != "" {
		return tooLittle(result, "Latency cannot be compared: "+why), nil
	}
	result.Before, result.Now = new(rounded(then)), new(rounded(now))
	var parts delays
	for p := range phases {
		parts[p] = v.now().per(p.seconds, succeeded) - v.before().per(p.seconds, succeeded)
	}
	result.Parts = partsOf(result, parts[:], func(p int) string { return phase(p).String() })
	if blind := v.now().per(func(c *cell) float64 { return when(c.server.timed != requestlog.AllPhases, c.succeeded) }, succeeded); blind >= 0.1 {
		e.note("%s of the requests have no engine span with phases. Their time to the first token counts as prefill, and without that their phase is unknown.", percent(blind))
	}

	l := &latencies{explainer: e, count: v.now().sum(succeeded), mean: then, before: v.before()}
	var viaGateway []group
	for _, model := range all.split(byModel) {
		if model.selected().now().sum(succeeded) > 0 && l.examine(model) {
			viaGateway = append(viaGateway, model)
		}
	}
	l.reportGateway(viaGateway)
	for _, b := range largest(l.blamed, blame.total) {
		if err := l.report(ctx, b); err != nil {
			return result, err
		}
	}
	return e.conclude(result, "Mean latency "+went(then, now, elapsed), v, metric{of: duration, unit: succeeded, events: succeeded, spread: 1, run: 20, factor: 1.3}), nil
}

// examine gives a model's lost time to replicas that lag behind their peers, then to teams whose load grew, and else to the model.
// It reports whether what remains lies outside the engines.
func (l *latencies) examine(model group) (inGateway bool) {
	old, grown := paceOf(model.view, nil), shifts(model.view, 1)
	heavy := slices.DeleteFunc(slices.Clone(grown), func(s *shift) bool { return s.amount < leastLoad*(model.now().sum(worth)-s.amount) })
	isHeavy := func(c *cell) bool {
		return slices.ContainsFunc(heavy, func(s *shift) bool { return slices.Contains(s.teams, c.team) })
	}
	slow := make(map[string]bool)
	var crowded bool
	for _, replica := range model.split(byServer) {
		own := paceOf(replica.view, &old)
		late := slowed(replica.view, own)
		if len(late) == 0 || replica.name == "" {
			continue
		}
		peers := model.where(func(c *cell) bool { return byServer(c) != replica.name })
		added := replica.where(isHeavy).change(worth)
		overloaded := len(heavy) > 0 && added >= leastLoad*(replica.now().sum(worth)-added)
		if slow[replica.name] = lags(replica.view, peers, own, late, overloaded); slow[replica.name] {
			l.reportReplica(model, replica, peers, own.lost(replica.view), late)
		} else {
			crowded = crowded || overloaded
		}
	}
	rest := model.where(func(c *cell) bool { return !slow[byServer(c)] })
	old = paceOf(rest, &old)
	late, selected := slowed(rest, old), rest.selected()
	// Load on the engines does not explain time that is spent outside them.
	inGateway = len(late) > 0 && late[0] == gateway
	crowded = len(heavy) > 0 && (crowded || (len(late) > 0 && !inGateway))

	var load float64
	for _, s := range heavy {
		load += s.amount
	}
	victims := old.lost(rest.where(func(c *cell) bool { return !isHeavy(c) }))
	for _, s := range grown {
		b := blame{shift: s, model: model.name}
		own := selected.where(func(c *cell) bool { return slices.Contains(s.teams, c.team) })
		b.own = l.ownDelay(own, slices.Contains(s.drivers, volume))
		if lost := old.lost(own); crowded && slices.Contains(heavy, s) {
			b.others.add(victims, s.amount/load)
		} else if lost.total() > 0 {
			b.own.add(lost, -1) // it is a victim like any other
		}
		if b.total() >= leastDelay/2*selected.now().sum(succeeded)*cmp.Or(model.selected().before().per(duration, succeeded), l.mean) && b.total() > 0 {
			l.blamed = append(l.blamed, b)
		}
	}
	if len(late) > 0 && !crowded && !inGateway {
		l.reportModel(group{model.name, rest}, old.lost(rest), late[0])
	}
	return inGateway
}

// lags reports whether a replica slowed on its own: more than its peers, and not for having got more of an unusual load than they.
func lags(replica, peers view, old oldPace, late []phase, overloaded bool) bool {
	if peers.now().sum(succeeded) < fewest/2*peers.now().weight {
		return !overloaded && peers.before().sum(succeeded) < fewest*peers.before().weight && late[0] != gateway && late[0] != queue && replica.now().cells[0].server.replica != ""
	}
	each := peers.now().sum(worth) / float64(len(serversOf(peers.now())))
	if overloaded && replica.now().sum(worth) > lag*each {
		return false
	}
	theirs := paceOf(peers, &old)
	return slices.ContainsFunc(late, func(p phase) bool {
		factor := lag
		switch {
		case overloaded && p != decode && p != unknown: // near saturation, queues differ widely by chance
			return false
		case overloaded || p == queue || p == gateway:
			factor *= lag * lag
		}
		own, others := replica.now().per(p.seconds, p.units), peers.now().per(p.seconds, p.units)
		if old[p] == 0 || theirs[p] == 0 || p == queue {
			return own > factor*others
		}
		return own/old[p] > factor*max(1, others/theirs[p])
	})
}

func serversOf(s side) map[string]bool {
	names := make(map[string]bool)
	for _, c := range s.cells {
		if c.succeeded > 0 {
			names[byServer(c)] = true
		}
	}
	return names
}

// ownDelay is what some requests added to the total by taking longer, and if they multiplied by being slower than most.
func (l *latencies) ownDelay(v view, multiplied bool) (d delays) {
	then, now := v.before().sum(succeeded), v.now().sum(succeeded)
	for p := range phases {
		was := v.before().per(p.seconds, succeeded)
		if then == 0 {
			was = v.now().per(p.seconds, succeeded)
		}
		d[p] = v.now().sum(p.seconds) - now*was
		if multiplied {
			d[p] += (now - then*l.count/l.before.sum(succeeded)) * (was - l.before.per(p.seconds, succeeded))
		}
	}
	return d
}

func (l *latencies) newFinding(cause costapi.Cause, seconds float64, in phase, filters url.Values) *finding {
	f := l.explainer.newFinding(costapi.Latency, seconds/l.count, l.mean, filters)
	f.Cause, f.Phase = cause, in.String()
	return f
}

func (l *latencies) effect(seconds float64) string {
	return fmt.Sprintf("which added %s to the mean latency", elapsed(seconds/l.count))
}

func (l *latencies) report(ctx context.Context, b blame) error {
	both := b.own
	both.add(b.others, 1)
	// The teams' load counts whether or not it is selected.
	f, selection := l.newFinding("", b.total(), both.worst(), url.Values{"model": {b.model}}), l.Selection
	selection.Filters, selection.Thresholds = []requestlog.Filter{{Name: "model", Values: []string{b.model}}}, nil
	what, err := l.describe(ctx, b.shift, selection, f)
	if err != nil {
		return err
	}
	where := ", mostly in " + f.Phase
	if both.worst() == unknown {
		where = ""
	}
	if share := b.others.total() / b.total(); share > 0.99 {
		where += ", by delaying other teams"
	} else if share > 0.1 {
		where += fmt.Sprintf(", %s of it by delaying other teams", percent(share))
	}
	l.add(f, "on %s, %s, %s%s", modelName(b.model), what, l.effect(b.total()), where)
	return nil
}

func (l *latencies) reportReplica(model, replica group, peers view, lost delays, late []phase) {
	// A slow engine has a queue too, but that is the symptom.
	in := late[max(0, slices.IndexFunc(late, func(p phase) bool { return p != queue }))]
	f, name := l.newFinding(costapi.SlowReplica, lost.total(), in, l.Filters), "replica "
	if f.Filters["model"] = []string{model.name}; slices.ContainsFunc(replica.now().cells, func(c *cell) bool { return c.server.replica == replica.name }) {
		f.Filters["replica"] = []string{replica.name}
	} else {
		name = "the address "
		narrow(f.Filters, "endpoint", replica.name)
	}
	var against []string
	if replica.before().sum(succeeded) > 0 {
		against = append(against, timeIn(in, replica.before())+" before")
	}
	if peers.now().sum(in.units) > 0 {
		against = append(against, timeIn(in, peers.now())+" on its peers")
	}
	share := func(s int) float64 { return divide(replica.view[s].sum(succeeded), model.view[s].sum(succeeded)) }
	traffic := ""
	if share(0) > 1.5*share(1) && share(1) > 0 {
		traffic = fmt.Sprintf(" while it got %s of the model's requests (%s before)", percent(share(0)), percent(share(1)))
	}
	l.add(f, "%s%s of %s %s%s%s, %s", name, quoted(replica.name), modelName(model.name), took(in, replica.now()), aside(against), traffic, l.effect(lost.total()))
}

func (l *latencies) reportModel(model group, lost delays, in phase) {
	f := l.newFinding(costapi.Slowdown, lost.total(), in, l.Filters)
	f.Filters["model"] = []string{model.name}
	load := "though no team's load grew unusually"
	if scope := l.Selection.Scope; scope != nil && !scope.All {
		load = "though your own load did not grow unusually"
	}
	if then, now := len(serversOf(model.before())), len(serversOf(model.now())); now < then && model.now().sum(succeeded) >= float64(fewest*then)*model.now().weight {
		load = fmt.Sprintf("with %d of %d replicas still answering", now, then)
	}
	own := model.selected()
	l.add(f, "%s %s (%s before) %s, %s", modelName(model.name), took(in, own.now()), timeIn(in, own.before()), load, l.effect(lost.total()))
}

func (l *latencies) reportGateway(models []group) {
	if len(models) == 0 {
		return
	}
	var names []string
	for _, model := range models {
		names = append(names, model.name)
	}
	v := l.sampled().where(func(c *cell) bool { return c.selected && slices.Contains(names, c.model) && gateway.units(c) > 0 })
	seconds := paceOf(v, nil).lost(v)[gateway]
	f, whose := l.newFinding(costapi.Slowdown, seconds, gateway, l.Filters), fmt.Sprintf("%d models", len(names))
	if f.Filters["model"] = names; len(names) == 1 {
		whose = modelName(names[0])
	}
	l.add(f, "requests to %s %s (%s before), %s", whose, took(gateway, v.now()), timeIn(gateway, v.before()), l.effect(seconds))
}

func timeIn(p phase, s side) string {
	if p == decode {
		return elapsed(s.per(p.seconds, p.units))
	}
	return elapsed(s.per(p.seconds, func(c *cell) float64 { return when(p.units(c) > 0, c.succeeded) }))
}

func took(p phase, s side) string {
	format := [phases]string{
		queue: "kept a request in the queue for %s", prefill: "took %s for a request's prefill", decode: "took %s to decode a token",
		gateway: "lost %s a request outside the engine, in the gateway, the network or retries", unknown: "took %s for a request",
	}[p]
	if p == decode && s.sum(output) == 0 {
		format = "took %s to decode an answer"
	}
	return fmt.Sprintf(format, timeIn(p, s))
}
