package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const maxForgetBytes = 1 << 20

var notReached = []string{
	"Langfuse and any other backend that was sent the traces.",
	"LiteLLM's database and logs. An import of its spend logs brings the identifier back.",
	"Backups of the ledger, and files that were exported from it.",
	"Collectors' queues, journals and dead letters, also those of gputoll run.",
	"Later traffic, which is stored with whatever identifier it carries.",
	"Other fields that hold the same text, such as a session, a tag or a key's alias.",
}

func (s *Server) postForget(w http.ResponseWriter, r *http.Request) error {
	field, ids, err := readForget(w, r)
	if err != nil {
		return err
	}
	liftDeadlines(w)
	// A client or proxy that gives up must not leave the work half done.
	sightings, err := s.Ledger.Forget(context.WithoutCancel(r.Context()), requestlog.Named(field), sighting.Spellings(ids...))
	if err != nil {
		s.Logger.Error("Could not forget. Only the caller is told why, because a database's error can quote the identifier", "field", field)
		return &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	s.Logger.Info("Identifiers are forgotten", "field", field, "identifiers", len(ids), "sightings", sightings)
	return writeJSON(w, http.StatusOK, costapi.Forgotten{Field: field, Identifiers: len(ids), Sightings: sightings, NotReached: notReached})
}

func readForget(w http.ResponseWriter, r *http.Request) (field string, ids []string, err error) {
	const form = `send {"end_user": ["ID"]} or {"user": ["ID"]} as the body, and no parameter`
	var body costapi.Forget
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxForgetBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return "", nil, badRequest("%s: %v", form, err)
	}
	if decoder.More() || r.URL.RawQuery != "" || (len(body.EndUsers) > 0) == (len(body.Users) > 0) {
		return "", nil, badRequest(form)
	}
	if field, ids = "end_user", body.EndUsers; len(ids) == 0 {
		field, ids = "user", body.Users
	}
	if len(ids) > maxFilterValues {
		return "", nil, badRequest("%s may have at most %d identifiers", field, maxFilterValues)
	}
	for i, id := range ids {
		if strings.TrimSpace(id) == "" {
			return "", nil, badRequest("%s: an identifier is empty", field)
		}
		ids[i] = sighting.Clip(id)
	}
	slices.Sort(ids)
	return field, slices.Compact(ids), nil
}
