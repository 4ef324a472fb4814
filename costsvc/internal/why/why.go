// Package why compares a period with the one before it, and ranks the causes of what changed. docs/why.md has the method.
package why

import (
	"context"
	"net/url"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Question asks about the selected requests of a period. The selection's own span is not used.
type Question struct {
	Period
	Selection requestlog.Selection
	// Filters are the selection as the API spells it.
	Filters  url.Values
	Currency string
}

// Explain answers a question.
func Explain(_ context.Context, _ *requestlog.Log, q Question) (*costapi.Why, error) {
	return &costapi.Why{
		Before: q.previous().From, Since: q.From, Until: q.To, Currency: q.Currency, Verdict: costapi.TooLittleData,
		Summary: "This build does not compare the periods yet.", Findings: []costapi.Finding{}, Measures: []costapi.Comparison{}, Notes: []string{},
	}, nil
}
