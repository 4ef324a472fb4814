package tabular

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Order says whether the day or the month comes first in 01/02/2026.
type Order string

const (
	anyOrder   Order = ""
	dayFirst   Order = "dmy"
	monthFirst Order = "mdy"
)

// ParseOrder reads dmy or mdy. An empty text leaves the order to the file.
func ParseOrder(text string) (Order, error) {
	o := Order(strings.ToLower(strings.TrimSpace(text)))
	if o != anyOrder && o != dayFirst && o != monthFirst {
		return "", fmt.Errorf("%q is neither dmy (day first) nor mdy (month first)", text)
	}
	return o, nil
}

// DateReader reads all dates of a file in one order.
type DateReader struct {
	order Order
	// setting is the key or flag that gives the order, and because says what settled it.
	setting, because string
	// unread are the file's dates, until one needs an order.
	unread iter.Seq[Cell]
}

// NewDateReader takes the configured order, or else that of the first of the dates which has only one.
func NewDateReader(configured Order, setting string, dates iter.Seq[Cell]) *DateReader {
	if configured != anyOrder {
		return &DateReader{order: configured, setting: setting, because: setting}
	}
	return &DateReader{setting: setting, unread: dates}
}

func (d *DateReader) settle() {
	dates, seen := d.unread, make(map[string]bool)
	d.unread = nil
	for c := range dates {
		if seen[c.Text] {
			continue
		}
		if found := readings(c.Text); len(found) == 1 && found[0].order != anyOrder {
			d.order, d.because = found[0].order, fmt.Sprintf("%q in cell %s", c.Text, c.Name())
			return
		} else if len(found) > 0 {
			seen[strings.Clone(c.Text)] = true
		}
	}
}

var noDate = []string{"", "-", "–", "—", "n/a", "none", "null", "open", "ongoing", "offen", "unbefristet", "indefinido", "abierto", "ouvert", "00.00.0000"}

// Read returns zero Days for a cell that stands for an open end.
func (d *DateReader) Read(c Cell) (Days, error) {
	if slices.Contains(noDate, strings.ToLower(c.Text)) {
		return Days{}, nil
	}
	found := readings(c.Text)
	if len(found) == 0 {
		return Days{}, c.Errorf("%q is not a whole day or month that gputoll can read: write it as 2026-09-01 or 2026-09", c.Text)
	}
	if d.unread != nil && found[0].order != anyOrder {
		d.settle()
	}
	order := d.order
	if order == anyOrder && strings.Count(c.Text, ".") == 2 {
		order = dayFirst // as everywhere that dates are written with dots
	}
	for _, r := range found {
		if r.order == anyOrder || r.order == order {
			return r.Days, nil
		}
	}
	if len(found) == 1 {
		return Days{}, c.Errorf("%q is not in the order %s, which %s sets: write every date in one order, or as 2026-09-01", c.Text, order, d.because)
	}
	const spelled = "2 January 2006"
	return Days{}, c.Errorf("%q can be %s or %s: set %s to dmy or mdy, or write it year first, as 2026-09-01",
		c.Text, found[0].Start.Format(spelled), found[1].Start.Format(spelled), d.setting)
}
