package main

import "fmt"

// rate is the rate of a counter, summed by the labels.
func rate(by, series string) string { return sum(by, "rate("+series+"[$__rate_interval])") }

// increase is the rise of a counter over the dashboard's time range, summed by the labels.
func increase(by, series string) string { return sum(by, "increase("+series+"[$__range])") }

func sum(by, expr string) string {
	if by == "" {
		return "sum(" + expr + ")"
	}
	return "sum by (" + by + ") (" + expr + ")"
}

func quantile(q float64, by, histogram, filter string) string {
	labels := "le"
	if by != "" {
		labels += ", " + by
	}
	return fmt.Sprintf("histogram_quantile(%v, %s)", q, rate(labels, histogram+"_bucket"+filter))
}

// own selects one of gputoll's or its collector's metrics.
func own(metric string) string { return metric + `{job=~"$job"}` }

// named adds the label name to a result by team. It looks as far back as the result does, for a team that has since gone.
func named(expr, window string) string {
	return fmt.Sprintf("%s * on (team) group_left (name) topk by (team) (1, last_over_time(%s[%s]))", expr, own("gputoll_team_info"), window)
}
