package api

import (
	"net/http"
	"time"
)

// getFits lets a reader price a model as the service does, which the averages in the rates do not.
func (s *Server) getFits(w http.ResponseWriter, r *http.Request) error {
	at, err := s.timeParam(r, "at", time.Now())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, s.Tariff.Within(at, at))
}
