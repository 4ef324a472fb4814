package why

import (
	"math"
	"slices"
)

const (
	// fewest is the number of requests below which a period is not judged.
	fewest = 10
	// These are standard errors. A change must pass strong against what is usual, and then weak will do against the period before.
	strong, weak = 4.5, 1.5
)

// metric is a total, or with a unit a mean.
type metric struct {
	of, unit quantity
	// events are what the total consists of. spread is the least coefficient of variation that one is assumed to have.
	events quantity
	spread float64
	// run is how many events in a row can be one chance, such as a long conversation.
	run float64
	// factor is the least by which the metric must rise or fall to matter.
	factor float64
}

// level returns the metric's value, and how many units it rests on.
func (m metric) level(s side) (value, units float64) {
	if m.unit == nil {
		return s.sum(m.of), 1
	}
	return s.per(m.of, m.unit), s.sum(m.unit)
}

// known reports whether there are requests enough for a value. A total is known without any.
func (m metric) known(s side) bool {
	return m.unit == nil || (s.sum(calls) >= fewest/2*s.weight && s.sum(m.unit) > 0)
}

func (m metric) series(s side) (totals, units [slicesPerWindow]float64) {
	for _, c := range s.sample {
		if totals[c.slice] += m.of(c); m.unit != nil {
			units[c.slice] += m.unit(c)
		}
	}
	return totals, units
}

// dispersion is the variance of the total over its size. It comes from the differences between successive slices of time, so
// that calls which come in runs count as noise, and a trend does not.
func (m metric) dispersion(s side) float64 {
	totals, units := m.series(s)
	mean, squares := divide(sum(totals[:]), sum(units[:])), 0.0
	for i := 1; i < len(totals); i++ {
		step := totals[i] - totals[i-1] - mean*(units[i]-units[i-1])
		squares += step * step
	}
	return divide(squares/2*slicesPerWindow/(slicesPerWindow-1), sum(totals[:])) * s.weight / s.window.weight
}

// cautious does not go below what independent events would give, unless many are plainly more regular, as those of a timer are.
func (m metric) cautious(s side) float64 {
	measured, floor := m.dispersion(s), m.floor(s)
	if len(s.sample) == 0 {
		return floor
	}
	return max(measured, min(floor, max(3*measured, divide(floor*fewest/2*s.weight, s.sum(m.events)))))
}

func (m metric) floor(s side) float64 { return s.weight * m.spread * m.spread * s.per(m.of, m.events) }

// noise is the dispersion of ordinary times. The worst of several is left out, because it may be an earlier incident.
func (m metric) noise(v view) float64 {
	var all []float64
	for _, s := range v[1:] {
		if d := m.cautious(s); d > 0 {
			all = append(all, d)
		}
	}
	slices.Sort(all)
	switch n := len(all); n {
	case 0:
		return m.cautious(v.now())
	case 1, 2:
		return all[n-1]
	default:
		return max(all[n-2], min(all[n-1], 3*all[n-2]))
	}
}

// moved returns 1 or -1 if the metric rose or fell by more than noise and the daily rhythm explain, and otherwise 0.
func (m metric) moved(v view) int {
	if !m.known(v.now()) {
		return 0
	}
	now, nowUnits := m.level(v.now())
	// A rare thing may be missing from the other periods by chance, so this one's unevenness counts too, up to a point.
	noise := max(m.noise(v), min(m.dispersion(v.now()), m.run*v.now().weight*v.now().per(m.of, m.events)))
	against := func(s side, factor, errors float64) int {
		then, thenUnits := m.level(s)
		return differs(now, then, factor, errors, noise*(1/nowUnits+1/thenUnits))
	}
	usual := slices.DeleteFunc(slices.Clone(v.usual()), func(s side) bool { return !m.known(s) })
	if len(usual) == 0 {
		if !m.known(v.before()) {
			return 0
		}
		factor := m.factor
		if m.unit == nil && v.now().crossesWeekend {
			factor *= 8
		}
		direction := against(v.before(), factor, strong)
		if m.unit == nil && v.now().mayDrift && !m.steps(v, direction, noise) {
			return 0
		}
		return direction
	}
	direction := against(usual[0], m.factor, weak)
	if m.known(v.before()) {
		direction = against(v.before(), math.Sqrt(m.factor), weak)
	}
	// One day of several may have had the same incident. A week ago counts for more, because some jobs are weekly.
	spare := len(usual) / 3
	for _, s := range usual {
		if against(s, m.factor, strong) != direction {
			if spare--; spare < 0 || (s.weekAgo && against(s, m.factor, weak) != direction) {
				return 0
			}
		}
	}
	return direction
}

// differs compares square roots, whose variance does not grow with the value.
func differs(now, then, factor, errors, noise float64) int {
	switch {
	case now < 0 || then < 0 || now == then || 2*math.Abs(math.Sqrt(now)-math.Sqrt(then)) < errors*math.Sqrt(noise):
		return 0
	case now >= factor*then:
		return 1
	case then >= factor*now:
		return -1
	}
	return 0
}

// steps reports whether a total changed at once. Without earlier days, that is all that tells an incident from a morning.
func (m metric) steps(v view, direction int, noise float64) bool {
	const reach = slicesPerWindow / 4
	before, _ := m.series(v.before())
	now, _ := m.series(v.now())
	all := slices.Concat(before[:], now[:])
	// A steady trend would have half of the growth within the period before, and a quarter of it within reach.
	growth := math.Pow(sum(now[:])/sum(before[:]), float64(direction))
	if early, late := sum(before[:2*reach]), sum(before[2*reach:]); early > 0 && differs(late, early, math.Pow(growth, 0.3), weak, 2*noise) == direction {
		return false
	}
	for i := slicesPerWindow; i < len(all); i++ {
		n := min(reach, len(all)-i)
		if differs(sum(all[i:i+n]), sum(all[i-n:i]), max(m.factor, math.Pow(min(growth, 30), 0.7)), strong*2/3, 2*noise) == direction {
			return true
		}
	}
	return false
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
