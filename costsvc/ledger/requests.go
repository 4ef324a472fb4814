package ledger

import (
	"context"
	"errors"

	"github.com/gputoll/gputoll/costsvc/internal/pastedid"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// MaxFound is the most requests that Find returns.
const MaxFound = 1000

// Log returns the request log, once it has all that was recorded before the call.
func (l *Ledger) Log(ctx context.Context) (*requestlog.Log, error) {
	return l.store.Log(), l.await(ctx)
}

// Each visits the requests that ended in the range and follow after, in the order of Compare, until visit returns false.
func (l *Ledger) Each(ctx context.Context, within Range, after sighting.ID, visit func(*match.Request) bool) error {
	if err := l.await(ctx); err != nil {
		return err
	}
	return l.each(ctx, within, after, visit)
}

var errEnough = errors.New("the visitor has had enough")

func (l *Ledger) each(ctx context.Context, within Range, after sighting.ID, visit func(*match.Request) bool) error {
	query := requestlog.RequestsQuery{Selection: requestlog.Selection{Span: within.span()}, After: requestlog.Position{ID: after}}
	err := l.store.Log().Requests(ctx, query, func(r *match.Request, _ requestlog.Position) error {
		if !visit(r) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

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
	last, err := requestlog.ParseToken(page.After)
	if err != nil {
		return nil, "", err
	}
	err = l.Each(ctx, page.Range, last.ID, func(r *match.Request) bool {
		switch {
		case !page.Keep(r):
		case len(requests) == page.Limit:
			next = last.Token()
		default:
			requests, last.ID = append(requests, r), r.ID
		}
		return next == ""
	})
	return requests, next, err
}

// Find returns the requests with a trace, LiteLLM trace, call or response id, newest first. The id may stand in a header line or a link.
func (l *Ledger) Find(ctx context.Context, id string) ([]*match.Request, error) {
	log, err := l.Log(ctx)
	if err != nil {
		return nil, err
	}
	for _, spelling := range pastedid.Candidates(id) {
		if found, err := log.Find(ctx, spelling, MaxFound); len(found) > 0 || err != nil {
			return found, err
		}
	}
	return nil, nil
}
