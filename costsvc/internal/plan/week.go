package plan

import (
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	hoursPerWeek = 7 * 24
	// leastCompared is how many hours of two weeks must both be known. Fewer could be one weekend.
	leastCompared = hoursPerWeek / 2
)

// weekOf is the mean load of each local hour. One that the clocks repeat counts twice, and one that they skip not at all.
func weekOf(known []hour) (week [7][24]*decimal.Decimal) {
	var alike [hoursPerWeek][]hour
	for _, h := range known {
		i := (int(h.From.Weekday())+6)%7*24 + h.From.Hour()
		alike[i] = append(alike[i], h)
	}
	for i, hours := range alike {
		if len(hours) > 0 {
			week[i/24][i%24] = new(mean(hours, hour.load))
		}
	}
	return week
}

// growthOf compares the last week with the earliest one that can be compared, hour for hour, so that gaps do not look like a trend.
func growthOf(known []hour, end time.Time) *costapi.Growth {
	var weeks [][]hour
	for _, h := range known {
		ago := int(max(0, wallClock(end)-wallClock(h.From)-1) / (hoursPerWeek * time.Hour))
		weeks = append(weeks, make([][]hour, max(0, ago+1-len(weeks)))...)
		weeks[ago] = append(weeks[ago], h)
	}
	last := weekOf(weeks[0])
	for ago := len(weeks) - 1; ago > 0; ago-- {
		var compared int
		var then, now decimal.Decimal
		for day, loads := range weekOf(weeks[ago]) {
			for i, load := range loads {
				if load != nil && last[day][i] != nil {
					compared, then, now = compared+1, then.Add(*load), now.Add(*last[day][i])
				}
			}
		}
		if compared >= leastCompared && then.IsPositive() {
			perWeek := math.Pow(now.Div(then).InexactFloat64(), 1/float64(ago)) - 1
			return &costapi.Growth{PerWeek: decimal.NewFromFloat(perWeek).Round(decimals), Weeks: ago}
		}
	}
	return nil
}
