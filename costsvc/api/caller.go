package api

import (
	"net/http"

	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func getCaller(w http.ResponseWriter, r *http.Request) error {
	caller := auth.CallerOf(r.Context())
	return writeJSON(w, http.StatusOK, costapi.Caller{
		Name: caller.Name, Verified: caller.Name != "", Role: string(caller.Role),
		Scoped: !caller.Scope.All, Teams: caller.Scope.Teams, Organizations: caller.Scope.Organizations,
	})
}
