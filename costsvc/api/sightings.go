package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// postSightings answers 204 only once the batch is durable. An empty one is a collector's heartbeat.
func (s *Server) postSightings(w http.ResponseWriter, r *http.Request) error {
	tooLarge := &Error{Status: http.StatusRequestEntityTooLarge, Message: "a batch may have at most 16 MiB"}
	switch {
	case r.Header.Get("Content-Type") != sighting.ContentType || r.Header.Get("Content-Encoding") != "":
		return &Error{Status: http.StatusUnsupportedMediaType, Message: "send " + sighting.ContentType + ", uncompressed"}
	case r.ContentLength > sighting.MaxBatchBytes:
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, sighting.MaxBatchBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return err
	}
	sightings, err := sighting.DecodeBatch(body)
	if err != nil {
		return badRequest("%v", err)
	}
	if len(sightings) == 0 {
		err = s.Ledger.Heartbeat(r.Context())
	} else {
		err = s.Ledger.Record(r.Context(), sightings)
	}
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
