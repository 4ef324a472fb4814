// Package api is the cost service's HTTP interface, and a client for it. docs/api.md describes the routes.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Server holds what the routes need.
type Server struct {
	Ledger *ledger.Ledger
	Books  *statement.Books
	Tariff *pricing.Tariff
	Logger *slog.Logger
	// Metrics are served on /metrics.
	Metrics prometheus.Gatherer
	// Ready returns nil when the service can take traffic.
	Ready func(context.Context) error
	// Successor returns the handler that has replaced this one, or nil. It may be nil itself.
	Successor func(context.Context) (http.Handler, error)
	// TraceURL returns the page of a team's trace in Langfuse, or "".
	TraceURL func(team, traceID string) string
	// TraceURLMissing says why a team that has a Langfuse gets no links, or returns "". It may be nil itself.
	TraceURLMissing func(team string) string
	// Keeps returns why sampling keeps a request, or "".
	Keeps func(*match.Request) string
	// Pusher sends test alerts. Nil has no receivers.
	Pusher *alert.Pusher

	readRoutes map[string]handlerFunc
	// engines is nil until AddCoverage.
	engines *coverage.Monitor
}

// addRead adds a route that needs a token to read. It must be called before Handler.
func (s *Server) addRead(pattern string, handle handlerFunc) {
	if s.readRoutes == nil {
		s.readRoutes = make(map[string]handlerFunc)
	}
	s.readRoutes[pattern] = handle
}

type route struct {
	pattern string
	needs   scope
	handler http.Handler
}

func (s *Server) routes() []route {
	routes := []route{
		{"GET /healthz", scopeNone, s.serve(probe(func(context.Context) error { return nil }))},
		{"GET /readyz", scopeNone, s.serve(probe(s.Ready))},
		{"GET /metrics", scopeRead, promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})},
	}
	add := func(pattern string, needs scope, handle handlerFunc) {
		routes = append(routes, route{pattern, needs, s.serve(handle)})
	}
	add("POST "+sighting.Route, scopeIngest, s.postSightings)
	add("POST "+observedRoute, scopeIngest, s.postObserved)
	add("GET "+pricing.TariffRoute, scopeIngest, s.getTariff)
	add("GET "+ratesRoute, scopeRead, s.repriced(s.getRates))
	add("GET "+costapi.FitsRoute, scopeRead, s.repriced(s.getFits))
	add("GET "+costapi.UsageRoute, scopeRead, s.repriced(s.getUsage))
	add("GET "+costapi.WhyRoute, scopeRead, s.repriced(s.getWhy))
	add("GET "+costapi.PlanRoute, scopeRead, s.repriced(s.getPlan))
	add("GET "+costapi.RequestsRoute, scopeRead, s.repriced(s.getRequests))
	add("GET "+costapi.SeriesRoute, scopeRead, s.repriced(s.getSeries))
	add("GET "+costapi.HeatmapRoute, scopeRead, s.repriced(s.getHeatmap))
	add("GET "+costapi.ComparisonRoute, scopeRead, s.repriced(s.getComparison))
	add("GET "+costapi.RunRoute, scopeRead, s.repriced(s.getRun))
	add("GET "+suggestionsRoute, scopeRead, s.getSuggestions)
	add("GET "+statementsRoute, scopeRead, s.repriced(s.listStatements))
	add("GET "+statementsRoute+"/{month}", scopeRead, s.repriced(s.getStatement))
	add("GET "+costapi.ShowbackRoute, scopeRead, s.repriced(s.getShowback))
	add("POST "+statementsRoute+"/{month}/close", scopeClose, s.repriced(s.closeMonth))
	add("POST "+statementsRoute+"/{month}/bills", scopeClose, s.postBill)
	add("POST "+statementsRoute+"/{month}/reopen", scopeClose, s.reopenMonth)
	add("POST "+statementsRoute+"/{month}/withdrawals", scopeClose, s.postWithdrawal)
	add("POST "+statementsRoute+"/{month}/adjustments", scopeClose, s.repriced(s.postAdjustment))
	add("POST "+invoicesRoute, scopeClose, s.repriced(s.postInvoices))
	add("GET "+auditRoute, scopeRead, s.getAudit)
	add("POST "+costapi.RederiveRoute, scopeClose, s.postRederive)
	add("POST "+costapi.ForgetRoute, scopeClose, s.postForget)
	add("POST "+costapi.AlertTestRoute, scopeClose, s.postAlertTest)
	add("GET "+openAPIRoute, scopeRead, getOpenAPI)
	add("GET "+costapi.CallerRoute, scopeRead, getCaller)
	for pattern, handle := range s.readRoutes {
		add(pattern, scopeRead, handle)
	}
	return routes
}

// Handler returns all routes behind the given tokens.
func (s *Server) Handler(tokens Tokens) http.Handler {
	mux, guard := http.NewServeMux(), newGuard(tokens)
	var patterns []string
	for _, route := range s.routes() {
		mux.Handle(route.pattern, guard.protect(route))
		patterns = append(patterns, route.pattern)
	}
	// The test of the tokens takes its routes from this line, so that none can escape it.
	s.Logger.Debug("Serving the API", "routes", strings.Join(patterns, ", "))
	// Any web page could post here: a browser adds a password or a proxy's cookie by itself, and on loopback there may be no token.
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = writeJSON(w, http.StatusForbidden, &Error{Message: "a page of another origin may change nothing here; a proxy must pass Host and Sec-Fetch-Site on"})
	}))
	return sameOrigin.Handler(mux)
}

type handlerFunc func(http.ResponseWriter, *http.Request) error

// repriced hands a request on if what has been recorded until now changes the tariff.
func (s *Server) repriced(handle handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.Successor == nil {
			return handle(w, r)
		}
		// Where the ledger cannot be read, the route says so itself, or does without as a closed month does.
		if _, err := s.Ledger.Log(r.Context()); err == nil {
			if next, err := s.Successor(r.Context()); err == nil && next != nil {
				next.ServeHTTP(w, r)
				return nil
			}
		}
		return handle(w, r)
	}
}

// Error is a refusal, and the body of every answer that is one.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Blockers are set when a month is not ready to close.
	Blockers []statement.Blocker `json:"blockers,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func badRequest(format string, args ...any) error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) serve(handle handlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if strings.HasPrefix(r.URL.Path, "/api/") {
			ignore(w, r, Parameters(r.Pattern))
		}
		err := handle(w, r.WithContext(ledger.AsOf(r.Context(), time.Now())))
		if err == nil || r.Context().Err() != nil {
			return
		}
		refusal, isRefusal := errors.AsType[*Error](err)
		if _, asked := errors.AsType[ledger.QueryError](err); asked {
			refusal = &Error{Status: http.StatusBadRequest, Message: err.Error()}
		} else if notReady, is := errors.AsType[*statement.NotReadyError](err); is {
			refusal = &Error{Status: http.StatusConflict, Message: err.Error(), Blockers: notReady.Blockers}
		} else if !isRefusal {
			s.Logger.Error("A request failed", "route", r.Pattern, "error", err)
			refusal = &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
			if !auth.CallerOf(r.Context()).Scope.All { // the cause can quote any row
				refusal.Message = "the request failed: gputoll's log has the cause"
			}
		}
		_ = writeJSON(w, refusal.Status, refusal) // fails only when the client has gone
	})
}

func writeJSON(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(body)
}

func probe(check func(context.Context) error) handlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := check(r.Context()); err != nil {
			return &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
		}
		_, err := fmt.Fprintln(w, "ok")
		return err
	}
}
