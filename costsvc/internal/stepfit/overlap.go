package stepfit

import (
	"cmp"
	"slices"
	"sort"
)

// The coefficients of a step.
const (
	fixed = iota
	sequence
	prefillToken
	prefillPair
	contextToken
	// firstStep is what a prefill takes whatever its length. It differs from fixed, which speculative decoding spreads over several tokens.
	firstStep
	terms
)

type coefficients [terms]float64

func (c *coefficients) add(other coefficients, factor float64) {
	for i := range c {
		c[i] += factor * other[i]
	}
}

func (c *coefficients) dot(other coefficients) (sum float64) {
	for i := range c {
		sum += c[i] * other[i]
	}
	return sum
}

// phase is a request's prefill or decode: its own work, and all of its replica's meanwhile.
type phase struct {
	from, to float64
	own, all coefficients
}

func (p *phase) seconds() float64 { return p.to - p.from }

// work takes the share of the others' work that slows it.
func (p *phase) work(others float64) coefficients {
	x := p.own
	for i := sequence; i <= contextToken; i++ {
		x[i] += others * max(0, p.all[i]-p.own[i])
	}
	return x
}

// phases are a request's prefill and decode. Either may have no length.
type phases [2]phase

func (r *Request) phases() phases {
	steps := max(0, r.Output/r.Sequences-1)
	decoded := steps * r.Sequences
	p := phases{
		{from: r.Scheduled, to: r.FirstToken, own: coefficients{firstStep: 1, prefillToken: r.Fresh, prefillPair: r.pairs()}},
		{from: r.FirstToken, to: r.End, own: coefficients{fixed: steps, sequence: decoded, contextToken: steps * r.footprint()}},
	}
	if steps == 0 {
		p[1].to = p[1].from
	}
	return p
}

// load is what a replica has done by each moment. Prefill work is spread evenly over its phase. A decode counts as a level, in
// sequence-seconds and token-seconds: its tokens come by the step, and a rate would make a slow phase explain its own length.
type load []knot

type knot struct {
	at         float64
	done, rate coefficients
}

// shortest keeps a phase's rate finite.
const shortest = 1e-5

func loadOf(requests []Request) load {
	l := make(load, 0, 4*len(requests))
	for i := range requests {
		for _, p := range requests[i].phases() {
			if p.seconds() >= shortest {
				begins, ends, over := knot{at: p.from}, knot{at: p.to}, cmp.Or(p.own[fixed], p.seconds())
				begins.rate.add(p.own, 1/over)
				ends.rate.add(p.own, -1/over)
				l = append(l, begins, ends)
			}
		}
	}
	slices.SortStableFunc(l, func(a, b knot) int { return cmp.Compare(a.at, b.at) })
	for i := 1; i < len(l); i++ {
		l[i].done = l[i-1].until(l[i].at)
		l[i].rate.add(l[i-1].rate, 1)
	}
	return l
}

func (k *knot) until(at float64) coefficients {
	done := k.done
	done.add(k.rate, at-k.at)
	return done
}

func (l load) between(from, to float64) (work coefficients) {
	for sign, at := range [...]float64{from, to} {
		if i := sort.Search(len(l), func(i int) bool { return l[i].at > at }); i > 0 {
			work.add(l[i-1].until(at), float64(2*sign-1))
		}
	}
	return work
}

// phasesOf returns those of the requests with one sequence. If strict, it leaves out those beside which unknown ones may have run.
func phasesOf(series Series, strict bool) (all []phases) {
	l := loadOf(series.Requests)
	for i := range series.Requests {
		r := &series.Requests[i]
		if r.Sequences > 1 || (strict && (r.Scheduled < series.From || r.End > series.To)) {
			continue
		}
		p := r.phases()
		for j := range p {
			if p[j].all = l.between(p[j].from, p[j].to); p[j].seconds() < shortest {
				p[j] = phase{}
				continue
			}
			for _, level := range [...]int{sequence, contextToken} {
				p[j].all[level] *= max(1, p[j].own[fixed]) / p[j].seconds()
			}
		}
		if p[0].seconds()+p[1].seconds() > 0 {
			all = append(all, p)
		}
	}
	return all
}
