package requestlog

import (
	"fmt"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

// dimension is something to filter or group by: a field, or what follows from fields, the timeline and the clock.
type dimension struct {
	name  string
	grain Grain
	// priced and paid mark those that follow from the price and from the payer.
	priced, paid bool
	// anonymous marks those that follow from nothing of the caller. Times do so too.
	anonymous bool
	// value is the SQL of a group's text, or with a step that of its time. It is nil for a mere filter.
	value func(*plan, period) string
	// matches is the SQL of a filter, where that is more than an equal value.
	matches func(p *plan, in period, value string) string
	// join is what value needs after FROM.
	join func(*Dialect) string
	// step is the length of a group of time, which is no filter, and label its name.
	step  time.Duration
	label func(value int64, zone *time.Location) string
}

// TagList is a group that the API does not offer: all of a request's tags as a JSON array, so that it counts once.
const TagList = "tag_list"

var dimensions = append(fieldDimensions(), []*dimension{
	{
		name: "tag", grain: ByRequest,
		value: func(p *plan, _ period) string { return p.sql.Item },
		join:  func(d *Dialect) string { return fmt.Sprintf(d.Unnest, column("tags")) },
		matches: func(p *plan, _ period, tag string) string {
			if tag == "" {
				return fmt.Sprintf(p.sql.IsEmpty, column("tags"))
			}
			return p.sql.Has(column("tags"), tag)
		},
	},
	{name: TagList, grain: ByRequest, value: func(p *plan, _ period) string { return fmt.Sprintf(p.sql.JSON, column("tags")) }},
	{name: "pool", priced: true, anonymous: true, value: func(p *plan, in period) string {
		return p.byPrice(in, func(c pricing.Charge) string { return p.sql.Text(c.Pool) }, p.sql.Text(""))
	}},
	{name: "pricing", grain: ByRequest, priced: true, matches: func(p *plan, in period, state string) string {
		return p.byPrice(in, func(c pricing.Charge) string {
			switch {
			case string(c.State) == state:
				return "1"
			case state == string(pricing.Unpriced) && c.Rates != nil && c.Rates.Output == nil:
				return column("output_tokens")
			default:
				return "0"
			}
		}, "0") + " > 0"
	}},
	{name: "cost_centre", paid: true, value: func(p *plan, in period) string {
		return p.byPayer(in, func(payer Payer) string { return payer.CostCentre })
	}},
	{name: "cause", paid: true, matches: func(p *plan, in period, cause string) string {
		return p.byPayer(in, func(payer Payer) string { return payer.Cause }) + " = " + p.sql.Text(cause)
	}},
	{
		// The local midnight, as if the zone were UTC: a day on which the clocks are set has one all the same.
		name: "day", step: 24 * time.Hour,
		value: func(p *plan, in period) string {
			return fmt.Sprintf("r.ended_ns + %d - (r.ended_ns + %[1]d) %% %d", p.Timeline.offset(in), 24*time.Hour)
		},
		label: func(value int64, _ *time.Location) string { return time.Unix(0, value).UTC().Format(time.DateOnly) },
	},
	stepOf(time.Hour),
}...)

// stepOf returns the dimension of the times at which steps of the local clock begin.
func stepOf(step time.Duration) *dimension {
	return &dimension{
		name: "hour", step: step,
		value: func(p *plan, in period) string {
			return fmt.Sprintf("r.ended_ns - (r.ended_ns + %d) %% %d", p.Timeline.offset(in), step)
		},
		label: func(value int64, zone *time.Location) string {
			return time.Unix(0, value).In(zone).Format(time.RFC3339)
		},
	}
}

func fieldDimensions() (all []*dimension) {
	for _, field := range Where(func(f *Field) bool { return f.Dimension }) {
		all = append(all, &dimension{
			name: field.Name, grain: field.Grain, anonymous: field.IsAnonymous(),
			value:   func(*plan, period) string { return field.expression() },
			matches: func(p *plan, _ period, value string) string { return p.sql.matches(field, value) },
		})
	}
	return all
}

func (d *dimension) isGroup() bool  { return d.value != nil }
func (d *dimension) isFilter() bool { return d.step == 0 }

func namesOf(test func(*dimension) bool) (names []string) {
	for _, d := range dimensions {
		if test(d) && d.name != TagList {
			names = append(names, d.name)
		}
	}
	return names
}

// GroupNames lists what usage can be grouped by.
func GroupNames() []string { return namesOf((*dimension).isGroup) }

// CategoryNames lists the groups that are also filters: all but those of time.
func CategoryNames() []string {
	return namesOf(func(d *dimension) bool { return d.isGroup() && d.isFilter() })
}

// FilterNames lists what usage and requests can be narrowed by.
func FilterNames() []string { return namesOf((*dimension).isFilter) }

func dimensionNamed(name string, test func(*dimension) bool) (*dimension, error) {
	i := slices.IndexFunc(dimensions, func(d *dimension) bool { return d.name == name && test(d) })
	if i < 0 {
		return nil, QueryError(fmt.Sprintf("%q is not one of %v", name, namesOf(test)))
	}
	return dimensions[i], nil
}
