package api

import (
	"cmp"
	"errors"
	"math"
	"mime"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

const statementsRoute = "/api/v1/statements"

// Exports renders a statement in every format.
func Exports(s *statement.Statement) (statement.Files, error) {
	files := make(statement.Files)
	for _, format := range export.Formats {
		data, err := export.Render(s, format)
		if err != nil {
			return nil, err
		}
		files[string(format)] = data
	}
	return files, nil
}

func monthParam(text string) (statement.Month, error) {
	month, err := statement.ParseMonth(text)
	if err != nil {
		return 0, badRequest("%v", err)
	}
	return month, nil
}

// Months is the answer of /api/v1/statements.
type Months struct {
	Months []MonthStatus `json:"months"`
}

// MonthStatus is one month in which a pool existed.
type MonthStatus struct {
	Month  statement.Month  `json:"month"`
	Status statement.Status `json:"status"`
}

func (s *Server) listStatements(w http.ResponseWriter, r *http.Request) error {
	zone := s.Tariff.Zone.Location
	answer, current := Months{Months: []MonthStatus{}}, statement.MonthOf(time.Now().In(zone))
	first := current
	if changes := s.Tariff.Changes(); len(changes) > 0 {
		first = min(first, statement.MonthOf(changes[0].In(zone)))
	}
	for month := current; month >= first; month-- {
		closed, err := s.Books.Closed(r.Context(), month)
		if err != nil {
			return err
		}
		status := statement.Open
		if closed != nil {
			status = statement.Closed
		}
		answer.Months = append(answer.Months, MonthStatus{month, status})
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) getStatement(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	if err != nil {
		return err
	}
	format, err := export.ParseFormat(cmp.Or(r.URL.Query().Get("format"), string(export.JSON)))
	if err != nil {
		return badRequest("%v", err)
	}
	whole, err := s.statementAsked(r, month)
	if err != nil {
		return err
	}
	return s.writeStatement(w, r, whole, r.URL.Query().Get("team"), format)
}

func (s *Server) statementAsked(r *http.Request, month statement.Month) (*statement.Statement, error) {
	revision, err := intParam(r, "revision", 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if revision == 0 {
		return s.Books.Statement(r.Context(), month)
	}
	whole, err := s.Books.Revision(r.Context(), month, revision)
	if errors.Is(err, statement.ErrNoRevision) {
		return nil, &Error{Status: http.StatusNotFound, Message: err.Error()}
	}
	return whole, err
}

func (s *Server) writeStatement(w http.ResponseWriter, r *http.Request, whole *statement.Statement, team string, format export.Format) error {
	if format == export.Journal {
		whole = s.Books.ForJournal(whole)
	}
	part, err := visiblePart(r.Context(), whole, team)
	if err != nil {
		return err
	}
	var data []byte
	name := "gputoll-" + whole.Month.String()
	if whole.Revision > 1 {
		name += "-r" + strconv.Itoa(whole.Revision)
	}
	if team != "" {
		name += "-" + notInFileName.ReplaceAllString(team, "_")
	} else if part == whole && whole.Status == statement.Closed {
		data, err = s.Books.RevisionFile(r.Context(), whole.Month, whole.RevisionNumber(), string(format))
	}
	if data == nil && err == nil {
		data, err = export.Render(part, format)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", format.ContentType())
	if format != export.JSON {
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + format.Extension()}))
	}
	_, err = w.Write(data) //nolint:gosec // JSON or an attachment, with nosniff: never a page
	return err
}

var notInFileName = regexp.MustCompile(`[^\w-]+`)

// actor is who a change is recorded under. Unless it is verified, the name is the caller's own word.
func actor(r *http.Request) string {
	user, _, _ := r.BasicAuth()
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return cmp.Or(auth.CallerOf(r.Context()).Name, strings.TrimSpace(r.URL.Query().Get("by")), user, "an API client at "+host)
}

func (s *Server) closeMonth(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	if err != nil {
		return err
	}
	closed, err := s.Books.Close(r.Context(), month, actor(r), r.URL.Query().Get("force"))
	if err != nil {
		return err
	}
	s.Logger.Info("A month is closed", "month", month, "by", closed.Closing.By, "checksum", closed.Closing.Checksum)
	return s.writeStatement(w, r, closed, "", export.JSON)
}

func (s *Server) postBill(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	if err != nil {
		return err
	}
	if query := r.URL.Query(); query.Has("currency") || query.Has("dry_run") { // ignoring either would book what was not meant
		return badRequest("this route records an amount in the statement's currency: for another, or a dry run, use POST %s", invoicesRoute)
	}
	amount, err := statement.ParseMoney(r.URL.Query().Get("amount"))
	if err != nil {
		return badRequest("%v", err)
	}
	invoice, err := s.Books.Bill(r.Context(), month, r.URL.Query().Get("pool"), amount, actor(r))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, invoice)
}
