package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// Status says how a check came out.
type Status string

// The statuses. Only a Problem fails the command.
const (
	OK        Status = "ok"
	Warning   Status = "warning"
	Problem   Status = "problem"
	Unchecked Status = "unchecked"
)

// Finding is the outcome of one check on one thing.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Summary string `json:"summary"`
	// Fix names the setting to change, or what would let the check run. It is "" only when the status is OK.
	Fix string `json:"fix,omitempty"`
}

// Report holds the findings in the order of the checks.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Count returns how many findings have a status.
func (r Report) Count(status Status) (n int) {
	for _, finding := range r.Findings {
		if finding.Status == status {
			n++
		}
	}
	return n
}

// check is the name under which findings are reported.
type check string

func (c check) ok(format string, args ...any) Finding {
	return Finding{Check: string(c), Status: OK, Summary: fmt.Sprintf(format, args...)}
}

func (c check) found(status Status, fix, format string, args ...any) Finding {
	return Finding{Check: string(c), Status: status, Summary: fmt.Sprintf(format, args...), Fix: fix}
}

// some lists the first few distinct names.
func some(names []string) string {
	const most = 5
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
