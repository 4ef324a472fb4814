package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/ledgerdiff"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

var rederiveParameters = []costapi.Parameter{
	required(fromParameter), required(toParameter), {Name: "dry_run", Kind: costapi.Boolean, Description: "show the differences and store nothing"},
}

func (s *Server) postRederive(w http.ResponseWriter, r *http.Request) error {
	// A misspelt dry_run must not change the ledger.
	if ignored := ignore(w, r, rederiveParameters); len(ignored) > 0 {
		return badRequest("%q is unknown or repeated: use from, to and dry_run", ignored[0])
	}
	within, err := s.requiredRange(r)
	if err != nil {
		return err
	}
	dryRun, err := boolParam(r, "dry_run")
	if err != nil {
		return err
	}
	liftDeadlines(w)
	closed, err := s.closedStatements(r.Context())
	if err != nil {
		return err
	}
	summary := ledgerdiff.New(s.Tariff, closed)
	if err := s.Ledger.Rederive(r.Context(), within, !dryRun, summary.Add); err != nil {
		return err
	}
	answer := summary.Result()
	if answer.DryRun = dryRun; !dryRun {
		s.Logger.Info("Requests are rederived", "from", within.From, "to", within.To, "added", answer.Added, "removed", answer.Removed, "changed", answer.Changed)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) closedStatements(ctx context.Context) ([]*statement.Statement, error) {
	log, err := s.Ledger.Log(ctx)
	if err != nil {
		return nil, err
	}
	names, err := log.ClosedMonths(ctx)
	if err != nil {
		return nil, err
	}
	closed := make([]*statement.Statement, len(names))
	for i, name := range names {
		month, err := statement.ParseMonth(name)
		if err != nil {
			return nil, err
		}
		if closed[i], err = s.Books.Closed(ctx, month); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(closed, func(s *statement.Statement) bool { return s == nil }), nil // reopened just now
}

// liftDeadlines lets an answer take as long as its work, whatever the server's timeouts.
func liftDeadlines(w http.ResponseWriter) {
	controller := http.NewResponseController(w)
	_, _ = controller.SetReadDeadline(time.Time{}), controller.SetWriteDeadline(time.Time{}) // they fail where there are none
}
