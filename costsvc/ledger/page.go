package ledger

import (
	"context"
	"encoding/base64"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Page selects some of the requests in a range, oldest first.
type Page struct {
	Range Range
	Keep  func(*match.Request) bool
	// After is the token that the page before returned.
	After string
	Limit int
}

// List returns a page of requests, and the token of the next page or "".
func (l *Ledger) List(ctx context.Context, page Page) (requests []*match.Request, next string, err error) {
	var last sighting.ID
	if page.After != "" {
		token, err := base64.RawURLEncoding.DecodeString(page.After)
		if err == nil {
			_, err = new(wire.Codec).Next(string(token), &last)
		}
		if err != nil {
			return nil, "", QueryError("after must be the value of next from the page before")
		}
	}
	err = l.Each(ctx, page.Range, last, func(r *match.Request) bool {
		if !page.Keep(r) {
			return true
		}
		if len(requests) == page.Limit {
			next = base64.RawURLEncoding.EncodeToString(new(wire.Codec).Append(nil, &requests[len(requests)-1].ID))
			return false
		}
		requests = append(requests, r)
		return true
	})
	return requests, next, err
}
