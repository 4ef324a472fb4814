package why

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const timeLayout = time.RFC3339Nano

func whole(n float64) string { return humanize.Comma(int64(math.Round(n))) }

// significant has at least two digits, and no exponent.
func significant(value float64, leastDecimals int) string {
	decimals := leastDecimals
	if value != 0 {
		decimals = min(12, max(decimals, 1-int(math.Floor(math.Log10(math.Abs(value))))))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func percent(share float64) string { return significant(math.Round(1e4*share)/100, 0) + "%" }

func amount(value float64) string { return significant(value, 2) }

func (e *explainer) money(value float64) string { return e.Currency + " " + amount(value) }

func elapsed(seconds float64) string {
	if math.Abs(seconds) < 1 {
		return significant(math.Round(seconds*1e5)/100, 0) + " ms"
	}
	return significant(seconds, 0) + " s"
}

func went(from, to float64, format func(float64) string) string {
	switch {
	case format(from) == format(to):
		return "stayed at " + format(to)
	case to > from:
		return "rose from " + format(from) + " to " + format(to)
	default:
		return "fell from " + format(from) + " to " + format(to)
	}
}

// quoted marks a name that would otherwise read as part of the sentence.
func quoted(name string) string {
	if text := strconv.Quote(name); strings.Contains(name, " ") || len(text) != len(name)+2 {
		return text
	}
	return name
}

func modelName(name string) string {
	if name == "" {
		return "an unnamed model"
	}
	return "model " + quoted(name)
}

func (e *explainer) teamName(id string) string {
	if id == "" {
		return "callers without a team"
	}
	now, before := e.windows[0], e.windows[1]
	return "team " + quoted(cmp.Or(now.aliases[id], now.bill.aliases[id], before.bill.aliases[id], id))
}

func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func aside(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return " (" + strings.Join(items, ", ") + ")"
}
