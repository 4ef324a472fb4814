package api

import (
	"context"
	"net/http"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/internal/webpage"
	"github.com/gputoll/gputoll/docs/runbooks"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const alertsRoute = "/api/v1/alerts"

// Alerts are the firing alerts, and then the pending ones.
type Alerts struct {
	Alerts []alert.Alert `json:"alerts"`
}

// AddAlerts serves the engine's alerts and their runbooks.
func (s *Server) AddAlerts(engine *alert.Engine) {
	s.addRead("GET "+alertsRoute, func(w http.ResponseWriter, r *http.Request) error {
		alerts, err := s.visibleAlerts(r.Context(), engine.Alerts())
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, Alerts{alerts})
	})
	s.addRead("GET "+alert.RunbookRoute+"{name}", getRunbook)
}

func (s *Server) postAlertTest(w http.ResponseWriter, r *http.Request) error {
	answer := costapi.AlertTest{Deliveries: []costapi.Delivery{}}
	if s.Pusher != nil {
		answer.Deliveries = s.Pusher.Test(r.Context())
	}
	return writeJSON(w, http.StatusOK, answer)
}

func getRunbook(w http.ResponseWriter, r *http.Request) error {
	text, found := runbooks.Read(r.PathValue("name"))
	if !found {
		return &Error{Status: http.StatusNotFound, Message: "no alert has that name"}
	}
	return webpage.ServeRunbook(w, r, r.PathValue("name"), text)
}

// Alerts returns the alerts that are firing or pending.
func (c *Client) Alerts(ctx context.Context) (*Alerts, error) {
	return call[Alerts](ctx, c, http.MethodGet, alertsRoute, nil)
}
