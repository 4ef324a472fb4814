package tabular

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Days is a day or a month, as midnights in UTC. End is not included.
type Days struct{ Start, End time.Time }

// reading is what a date means in an order of day and month.
type reading struct {
	Days
	order Order
}

// monthNames are English, German, Spanish and French, folded.
var monthNames = [12]string{
	"january januar janner enero janvier", "february februar febrero fevrier", "march marz maerz mrz marzo mars", "april abril avril",
	"may mai mayo", "june juni junio juin", "july juli julio juillet", "august agosto aout",
	"september septiembre setiembre septembre", "october oktober octubre octobre", "november noviembre novembre", "december dezember diciembre decembre", //nolint:misspell // French
}

var (
	// edgeOfDay matches the times that exporters add to a plain day.
	edgeOfDay = regexp.MustCompile(`(?:t|,? +)(?:(?:0?0:00(?::00)?|23:59(?::59)?)(?:[.,]\d+)?|12:00(?::00)? ?am|11:59(?::59)? ?pm) ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?$`)
	weekday   = regexp.MustCompile(`^\pL+\.?, `)
	filler    = regexp.MustCompile(`(\d)(?:st|nd|rd|th|er)\b|\b(?:of|del?)\b`)
	dateParts = regexp.MustCompile(`\d+|\pL+|:`)
	serial    = regexp.MustCompile(`^(\d{5}|2958465)(?:[.,]0+)?$`)
	compact   = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)?$`)
	// cutMonth matches 2026.1, which a spreadsheet also makes of 2026.10.
	cutMonth = regexp.MustCompile(`^\d{4}[.,]1$`)
)

// IsDate reports whether a text is a day or a month in any order.
func IsDate(text string) bool { return len(readings(text)) > 0 }

// readings returns what a text can mean: nothing if it is no date, and two things if the order decides.
func readings(text string) []reading {
	text = edgeOfDay.ReplaceAllString(fold(text), "")
	if cutMonth.MatchString(text) {
		return nil
	}
	if found := serial.FindStringSubmatch(text); found != nil {
		day := time.Date(1899, 12, 30+number(found[1]), 0, 0, 0, 0, time.UTC)
		if day.Year() < 1990 || (day.Year() > 2099 && day.Year() != 9999) {
			return nil // more likely a code in the wrong column
		}
		return dayOf(day.Year(), int(day.Month()), day.Day(), anyOrder)
	}
	if found := weekday.FindString(text); monthNamed(strings.Trim(found, "., ")) == 0 {
		text = text[len(found):]
	}
	parts := dateParts.FindAllString(filler.ReplaceAllString(compact.ReplaceAllString(text, "$1-$2-$3"), "$1"), -1)
	for i, part := range parts {
		if month := monthNamed(part); month > 0 {
			return withMonthName(month, i, slices.Delete(parts, i, i+1))
		}
	}
	return inDigits(parts, text)
}

func withMonthName(month, position int, rest []string) []reading {
	switch {
	case len(rest) == 1 && (len(rest[0]) == 4 || position == 0): // 26-Sep is a day without a year
		return monthOf(year(rest[0]), month)
	case len(rest) == 2 && len(rest[0]) == 4:
		return dayOf(year(rest[0]), month, number(rest[1]), anyOrder)
	case len(rest) == 2:
		return dayOf(year(rest[1]), month, number(rest[0]), anyOrder)
	}
	return nil
}

func inDigits(parts []string, text string) []reading {
	switch {
	case len(parts) == 2 && len(parts[0]) == 4:
		return monthOf(year(parts[0]), number(parts[1]))
	case len(parts) == 2 && len(parts[1]) == 4:
		return monthOf(year(parts[1]), number(parts[0]))
	case len(parts) != 3:
		return nil
	case len(parts[0]) == 4:
		return dayOf(year(parts[0]), number(parts[1]), number(parts[2]), anyOrder)
	case len(parts[2]) == 2 && strings.Contains(text, "-"): // 26-09-30 may begin or end with the year
		return nil
	}
	y, first, second := year(parts[2]), number(parts[0]), number(parts[1])
	if first == second {
		return dayOf(y, first, second, anyOrder)
	}
	return slices.Concat(dayOf(y, second, first, dayFirst), dayOf(y, first, second, monthFirst))
}

func dayOf(year, month, day int, o Order) []reading {
	start := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if year < 1900 || (year > 2200 && year%1000 != 999) || int(start.Month()) != month || start.Day() != day {
		return nil
	}
	return []reading{{Days{start, start.AddDate(0, 0, 1)}, o}}
}

func monthOf(year, month int) []reading {
	found := dayOf(year, month, 1, anyOrder)
	for i := range found {
		found[i].End = found[i].Start.AddDate(0, 1, 0)
	}
	return found
}

// monthNamed returns the month that a word begins, or 0 for none or several.
func monthNamed(word string) (month int) {
	for i, names := range monthNames {
		if len(word) >= 3 && strings.Contains(" "+names, " "+word) {
			if month != 0 {
				return 0
			}
			month = i + 1
		}
	}
	return month
}

// year takes two digits only from 20 to 69: others are more likely a day, or 9999 cut short.
func year(text string) int {
	n := number(text)
	if len(text) == 2 && n >= 20 && n < 70 {
		return 2000 + n
	}
	return n
}

// number returns 0, which no part of a date is, for anything but digits.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0
	}
	return int(n)
}
