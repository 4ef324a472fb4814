package litellm

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

// WriteYAML prints the list as lines to copy into each deployment's litellm_params.
// Names are quoted, also in comments, so that none can break out of its line.
func (l *PriceList) WriteYAML(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "# US dollars per token on %s", l.At.Format(time.DateOnly))
	if l.Currency != "USD" {
		fmt.Fprintf(&text, ", at %s USD per %s", l.USDRate, l.Currency)
	}
	text.WriteString(".\n# Copy the three prices into the litellm_params of each deployment.\n")
	for _, m := range l.Models {
		switch {
		case m.State == pricing.External:
			fmt.Fprintf(&text, "# %s is an external provider's: leave it as it is.\n", m.label())
			continue
		case m.HasNoPool():
			fmt.Fprintf(&text, "# %s has no pool: add it to a pool's models.\n", m.label())
			continue
		case m.State == pricing.Unpriced:
			fmt.Fprintf(&text, "# %s in pool %q: %s.\n", m.label(), m.Pool, m.Note)
			continue
		case m.Name != "":
			fmt.Fprintf(&text, "- model_name: %q # pool %q\n  litellm_params:\n    model: %q\n", m.Name, m.Pool, m.Model)
		default:
			fmt.Fprintf(&text, "- pool: %q\n  models: %s\n  litellm_params:\n", m.Pool, patternList(m.Patterns))
		}
		if m.Note != "" {
			fmt.Fprintf(&text, "    # %s\n", m.Note)
		}
		for _, price := range m.Prices {
			// YAML 1.1, which LiteLLM reads, takes 2e-07 for a string, and a float needs its point.
			number := price.USD.String()
			if price.USD.IsInteger() {
				number += ".0"
			}
			if price.Note != "" {
				number += " # " + price.Note
			}
			fmt.Fprintf(&text, "    %s: %s\n", price.Key, number)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (m Model) label() string {
	if m.Name == "" {
		return patternList(m.Patterns)
	}
	return fmt.Sprintf("%q (%q)", m.Name, m.Model)
}

func patternList(patterns []string) string {
	if len(patterns) == 0 {
		return `["*"]`
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = fmt.Sprintf("%q", pattern)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
