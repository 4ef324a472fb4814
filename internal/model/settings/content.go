// Package settings holds the values that both gputoll's configuration file and a Collector
// component accept, so that they share one check and neither imports the other.
package settings

import "fmt"

// Content says what becomes of prompts and completions.
type Content string

// The two choices.
const (
	ContentDrop Content = "drop"
	ContentKeep Content = "keep"
)

// UnmarshalText rejects other words.
func (c *Content) UnmarshalText(text []byte) error {
	if choice := Content(text); choice == ContentDrop || choice == ContentKeep {
		*c = choice
		return nil
	}
	return fmt.Errorf("content is %q and must be %q or %q", text, ContentDrop, ContentKeep)
}
