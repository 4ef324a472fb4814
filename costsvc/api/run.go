package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/gputoll/gputoll/costsvc/internal/explore"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Run is the answer of /api/v1/run.
type Run struct {
	costapi.RunSummary
	Costliest []Request `json:"costliest"`
	// Requests is a page of all calls, oldest first. Next is the value of "after" for the following one.
	Requests []Request `json:"requests"`
	Next     string    `json:"next,omitempty"`
}

// Run returns a trace or session. docs/api.md#the-explorers-routes lists the parameters.
func (c *Client) Run(ctx context.Context, query url.Values) (*Run, error) {
	return call[Run](ctx, c, http.MethodGet, costapi.RunRoute, query)
}

func (s *Server) getRun(w http.ResponseWriter, r *http.Request) error {
	id := r.URL.Query().Get("id")
	if id == "" && r.URL.Query().Get("session") == "" {
		return badRequest("name the run with id or session")
	}
	q, questionErr := s.question(r)
	page, err := pageParams(r, q.asCSV)
	if err := cmp.Or(questionErr, err); err != nil {
		return err
	}
	if page.Selection, err = explore.FindRun(r.Context(), q.log, q.Selection, id); err != nil {
		return err
	}
	if q.asCSV {
		return s.writeListCSV(r.Context(), w, r, q.log, page, q.currency)
	}
	summary, costliest, err := explore.Run(r.Context(), q.log, page.Selection)
	if err != nil {
		return err
	}
	answer := Run{RunSummary: summary, Costliest: []Request{}}
	answer.Currency = q.currency
	for _, request := range costliest {
		answer.Costliest = append(answer.Costliest, s.requestView(request, q.Timeline))
	}
	if answer.Requests, answer.Next, err = s.readPage(r, q.log, page); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, answer)
}
