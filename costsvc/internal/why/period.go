package why

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day      = 24 * time.Hour
	shortest = time.Minute
	longest  = 366 * day
)

// Period includes From and not To.
type Period struct{ From, To time.Time }

func (p Period) length() time.Duration { return p.To.Sub(p.From) }

func (p Period) previous() Period { return Period{p.From.Add(-p.length()), p.From} }

// ParsePeriod reads the bounds as people type them. The zone is that of now, and the period ends no later.
func ParsePeriod(since, until string, now time.Time) (p Period, err error) {
	since, until = cmp.Or(strings.TrimSpace(since), "1h"), cmp.Or(strings.TrimSpace(until), "now")
	end, endIsFixed := parseInstant(until, now.Location())
	anchor := now
	if endIsFixed && end.Before(now) {
		anchor = end
	}
	if p.From, err = parseBound(since, anchor); err != nil {
		return p, fmt.Errorf("since: %w", err)
	}
	if clock, is := parseClock(until); is {
		if p.To = onDay(p.From, 0, clock); !p.To.After(p.From) {
			p.To = onDay(p.From, 1, clock)
		}
	} else if p.To, err = parseBound(until, now); err != nil {
		return p, fmt.Errorf("until: %w", err)
	}
	if p.To.After(now) {
		p.To = now
	}
	switch {
	case p.From.After(now):
		return p, errors.New("since is still to come")
	case p.length() < shortest:
		return p, errors.New("since must be at least a minute before until, which is now unless it is given")
	case p.length() > longest:
		return p, errors.New("the period may be at most 366 days long")
	case p.From.Year() < 1980:
		return p, errors.New("since must not be before 1980")
	}
	return p, nil
}

// parseBound counts a time of day or a length back from the anchor.
func parseBound(text string, anchor time.Time) (time.Time, error) {
	if at, is := parseInstant(text, anchor.Location()); is {
		return at, nil
	}
	text = strings.ToLower(text)
	if ago, is := parseLength(text); is {
		return anchor.Add(-ago), nil
	}
	if clock, is := parseClock(text); is {
		if at := onDay(anchor, 0, clock); at.Before(anchor) {
			return at, nil
		}
		return onDay(anchor, -1, clock), nil
	}
	word, rest, _ := strings.Cut(text, " ")
	days, isDay := map[string]int{"today": 0, "yesterday": -1}[word]
	if clock, is := parseClock(cmp.Or(rest, "0:00")); is && isDay {
		return onDay(anchor, days, clock), nil
	}
	if text == "now" {
		return anchor, nil
	}
	return anchor, fmt.Errorf("%.40q is not a time such as 14:00, 2h, 3d, 2026-10-14, 2026-10-14 14:00 or 2026-10-14T14:00:00Z", text)
}

func parseInstant(text string, zone *time.Location) (time.Time, bool) {
	if n := len(time.DateOnly); len(text) > n && text[n] == ' ' {
		text = text[:n] + "T" + text[n+1:]
	}
	// An offset's plus sign arrives as a space unless the client escaped it.
	text = strings.Replace(strings.ToUpper(text), " ", "+", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at.In(zone), true
		}
	}
	return time.Time{}, false
}

func parseClock(text string) (time.Time, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly, "3pm", "3:04pm"} {
		if clock, err := time.Parse(layout, strings.ToLower(strings.ReplaceAll(text, " ", ""))); err == nil {
			return clock, true
		}
	}
	return time.Time{}, false
}

func onDay(of time.Time, days int, clock time.Time) time.Time {
	return time.Date(of.Year(), of.Month(), of.Day()+days, clock.Hour(), clock.Minute(), clock.Second(), 0, of.Location())
}

var (
	lengthTerm = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,9})?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)(?:\b|s\b|(\d))`)
	units      = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day}
)

// parseLength reads 2h, 1h30m, 3d, -2h, now-2h and "90 minutes ago".
func parseLength(text string) (length time.Duration, is bool) {
	for text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "now"), "-"), " ago"); text != ""; is = true {
		term := lengthTerm.FindStringSubmatch(text)
		if term == nil || strings.HasSuffix(term[0], "ms") {
			return 0, false
		}
		n, _ := strconv.ParseFloat(term[1], 64) // the pattern allows only numbers
		length = time.Duration(min(float64(length)+n*float64(units[term[2][0]]), float64(100*longest)))
		text = strings.TrimSpace(text[len(term[0])-len(term[3]):])
	}
	return length, is
}
