package costcentre

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/tabular"
)

// Config is the cost_centres key of the configuration file.
type Config struct {
	// File is a CSV or .xlsx file of further mappings.
	File string `yaml:"file"`
	// DateOrder says how to read 01/02/2026 in File: dmy or mdy.
	DateOrder string  `yaml:"date_order"`
	Teams     []Entry `yaml:"teams"`
	// Encoding is that of a File which is not UTF-8 and has no byte-order mark. Empty is Windows-1252.
	Encoding string `yaml:"encoding"`
}

// Entry is a mapping in the configuration. As with a pool, Until is not included.
type Entry struct {
	Team       string       `yaml:"team"`
	CostCentre string       `yaml:"cost_centre"`
	From       pricing.Date `yaml:"from"`
	Until      pricing.Date `yaml:"until"`
}

// sourced is a mapping with the place at which it was written, for messages.
type sourced struct {
	Mapping
	source string
	// uncertain are its names that would read differently in another encoding than the default.
	uncertain []string
}

// Load returns the mappings of the configuration and of its file, whose path is relative to baseDir.
func Load(config Config, baseDir string, zone *time.Location) (Table, error) {
	table, _, err := LoadWithWarnings(config, baseDir, zone)
	return table, err
}

// LoadWithWarnings is Load, and also says what a person should check before the names are frozen in a statement.
func LoadWithWarnings(config Config, baseDir string, zone *time.Location) (table Table, warnings []string, err error) {
	format := fileFormat{zone: zone}
	if format.order, err = tabular.ParseOrder(config.DateOrder); err != nil {
		return nil, nil, fmt.Errorf("cost_centres.date_order: %w", err)
	}
	if format.encoding, err = tabular.ParseEncoding(config.Encoding); err != nil {
		return nil, nil, fmt.Errorf("cost_centres.encoding: %w", err)
	}
	var all []sourced
	for i, entry := range config.Teams {
		m := Mapping{strings.TrimSpace(entry.Team), strings.TrimSpace(entry.CostCentre), entry.From.In(zone), entry.Until.In(zone)}
		source := fmt.Sprintf("cost_centres.teams[%d]", i)
		switch {
		case m.Team == "" || m.CostCentre == "":
			return nil, nil, fmt.Errorf("%s: needs both team and cost_centre", source)
		case !m.Until.IsZero() && !m.Until.After(m.From):
			return nil, nil, fmt.Errorf("%s: until must be after from", source)
		}
		all = append(all, sourced{Mapping: m, source: source})
	}
	if path := config.File; path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(baseDir, path)
		}
		rows, err := readFile(path, format)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, rows...)
	}
	warnings = encodingWarnings(all)
	table, err = resolve(all)
	return table, warnings, err
}

func encodingWarnings(all []sourced) []string {
	var names []string
	for _, m := range all {
		for _, name := range m.uncertain {
			names = append(names, strconv.Quote(name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return []string{"The cost centres' file is not UTF-8, and was read as Windows-1252. These names depend on that: " + strings.Join(slices.Compact(names), ", ") +
		". Set cost_centres.encoding (windows-1252 if they are right), or save the file as CSV UTF-8 or .xlsx."}
}

// resolve ends each open mapping where the team's next one begins, and refuses what still overlaps.
func resolve(all []sourced) (Table, error) {
	slices.SortStableFunc(all, func(a, b sourced) int { return cmp.Or(cmp.Compare(a.Team, b.Team), a.From.Compare(b.From)) })
	all = slices.CompactFunc(all, func(a, b sourced) bool {
		return a.Team == b.Team && a.CostCentre == b.CostCentre && a.From.Equal(b.From) && a.Until.Equal(b.Until)
	})
	table := make(Table, len(all))
	for i, m := range all {
		if i+1 < len(all) && all[i+1].Team == m.Team {
			next := all[i+1]
			if m.From.Equal(next.From) || m.Until.After(next.From) {
				when := "from the start"
				if !next.From.IsZero() {
					when = "on " + next.From.Format(time.DateOnly)
				}
				return nil, fmt.Errorf("team %q has two cost centres %s: %q (%s) and %q (%s); end the first before the second begins (in a file, \"valid to\" is the last day that counts)",
					m.Team, when, m.CostCentre, m.source, next.CostCentre, next.source)
			}
			if m.Until.IsZero() {
				m.Until = next.From
			}
		}
		table[i] = m.Mapping
	}
	return table, nil
}
