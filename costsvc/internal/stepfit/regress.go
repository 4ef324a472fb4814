package stepfit

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

type row struct {
	x         coefficients
	y, weight float64
}

// nonNegative is weighted least squares without negative coefficients. With six, every choice of those that are zero can be tried.
func nonNegative(rows []row) (best coefficients) {
	var gram [terms]coefficients
	var moments coefficients
	for _, r := range rows {
		for i, x := range r.x {
			if x != 0 {
				gram[i].add(r.x, r.weight*x)
			}
		}
		moments.add(r.x, r.weight*r.y)
	}
	bestGain := 0.0
	for choice := 1; choice < 1<<terms; choice++ {
		if c, ok := solve(&gram, moments, choice); ok && c.dot(moments) > bestGain {
			best, bestGain = c, c.dot(moments)
		}
	}
	return best
}

// solve uses the terms whose bits are set, and fails if one comes out negative.
func solve(gram *[terms]coefficients, moments coefficients, choice int) (c coefficients, ok bool) {
	var used []int
	for i := range terms {
		if choice>>i&1 == 1 {
			if used = append(used, i); gram[i][i] == 0 {
				return c, false
			}
		}
	}
	// Terms that the traffic never varies apart share their time, and are not given to one by a rounding error.
	const ridge = 1e-6
	scale := func(i int) float64 { return math.Sqrt(gram[used[i]][used[i]]) }
	a, b := mat.NewSymDense(len(used), nil), mat.NewVecDense(len(used), nil)
	for i := range used {
		for j := range i {
			a.SetSym(i, j, gram[used[i]][used[j]]/(scale(i)*scale(j)))
		}
		a.SetSym(i, i, 1+ridge)
		b.SetVec(i, moments[used[i]]/scale(i))
	}
	var factors mat.Cholesky
	if !factors.Factorize(a) || factors.SolveVecTo(b, b) != nil || mat.Min(b) < 0 {
		return c, false
	}
	for i, term := range used {
		c[term] = b.AtVec(i) / scale(i)
	}
	return c, true
}

// regress takes some phases of each request. It reweights them by Cauchy's loss, so that preempted requests and stalls count for little.
func regress(requests []phases, others float64, which ...int) *coefficients {
	const rounds, cauchy = 6, 3.5
	rows := make([]row, 0, 2*len(requests))
	for i := range requests {
		for _, j := range which {
			if p := &requests[i][j]; p.seconds() > 0 {
				rows = append(rows, row{p.work(others), p.seconds(), 1 / variance(p.seconds())})
			}
		}
	}
	if len(rows) == 0 {
		return new(coefficients)
	}
	c, misses := nonNegative(rows), make([]float64, len(rows))
	for range rounds {
		for i := range rows {
			expected := c.dot(rows[i].x)
			rows[i].weight = 1 / variance(expected)
			misses[i] = math.Abs(rows[i].y-expected) * math.Sqrt(rows[i].weight)
		}
		usual := cauchy * max(quantile(0.5, misses), 1e-3)
		for i := range rows {
			miss := (rows[i].y - c.dot(rows[i].x)) / usual
			rows[i].weight /= 1 + miss*miss*rows[i].weight
		}
		c = nonNegative(rows)
	}
	return &c
}

// variance is that of a phase's time, up to a factor. The work at a phase's edges is the least known, so short ones are the least sure.
func variance(seconds float64) float64 {
	const edge = 0.3
	return (seconds + edge) * (seconds + edge)
}

// medianError is that of a request's time, relative to it.
func (c *coefficients) medianError(requests []phases, others float64) float64 {
	errors := make([]float64, len(requests))
	for i, p := range requests {
		took := p[0].seconds() + p[1].seconds()
		errors[i] = math.Abs(c.dot(p[0].work(others))+c.dot(p[1].work(others))-took) / took
	}
	return quantile(0.5, errors)
}
