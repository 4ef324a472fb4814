// Package words writes figures into the sentences of alerts.
package words

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Plural writes a count with its noun.
func Plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(n) + " " + noun + "s"
}

// Brief writes a duration as 45s, 10m or 3h20m.
func Brief(d time.Duration) string {
	if d.Round(time.Second) < time.Minute {
		return d.Round(time.Second).String()
	}
	return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
}
