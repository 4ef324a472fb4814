package sighting

import (
	"slices"

	"github.com/gputoll/gputoll/internal/model/mask"
)

// Mask does to a sighting's clipped texts what llm_redact does to a span's, so that a row and a span agree.
func (s *Sighting) Mask() {
	c := &s.Caller
	for _, name := range [...]*string{&c.Team, &c.Organization, &s.Model, &s.PublicModel, &s.Endpoint} {
		*name = Clip(mask.Name(*name))
	}
	for _, text := range callerTexts {
		if own := text.of(c); own != &c.Team && own != &c.Organization {
			*own = label(*own)
		}
	}
	for _, text := range [...]*string{&s.ResponseID, &s.CallID, &s.LiteLLMTraceID, &s.Provider, &s.ErrorType} {
		*text = label(*text)
	}
	for i, tag := range c.Tags {
		c.Tags[i] = label(tag)
	}
}

func label(clipped string) string { return Clip(mask.Text(clipped)) }

// Spellings returns the forms in which the ledger can hold these labels: masked, and as earlier releases stored them.
func Spellings(labels ...string) []string {
	var all []string
	for _, text := range labels {
		text = Clip(text)
		all = append(all, slices.Compact([]string{text, label(text)})...)
	}
	return all
}
