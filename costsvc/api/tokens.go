package api

import (
	"net/http"
	"slices"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Tokens are the credentials for each purpose. A token to close may also read.
//
// With none at all, every route is open. With only Ingest, which is how a single
// host takes spans from the network, reading and closing stay open. With any
// other, a purpose that has no token is shut.
type Tokens struct {
	Ingest, Read, Close []configopaque.String
}

type scope string

const (
	scopeNone   scope = "none"
	scopeIngest scope = "ingest"
	scopeRead   scope = "read"
	scopeClose  scope = "close"
)

// guard holds the secrets of the scopes that are not open.
type guard map[scope]auth.Secrets

func newGuard(tokens Tokens) guard {
	g := make(guard)
	readers := slices.Concat(tokens.Read, tokens.Close)
	if len(readers) > 0 {
		g[scopeRead], g[scopeClose] = auth.NewSecrets(readers...), auth.NewSecrets(tokens.Close...)
	}
	if len(readers)+len(tokens.Ingest) > 0 {
		g[scopeIngest] = auth.NewSecrets(tokens.Ingest...)
	}
	return g
}

func (g guard) require(needed scope, next http.Handler) http.Handler {
	secrets, guarded := g[needed]
	if !guarded {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential := r.Header.Get("Authorization")
		if secrets.Accept(credential) {
			next.ServeHTTP(w, r)
			return
		}
		status := http.StatusUnauthorized
		for _, others := range g {
			if others.Accept(credential) {
				status = http.StatusForbidden
			}
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="gputoll: any user name, and a token as the password"`)
		_ = writeJSON(w, status, &Error{Message: "this needs a token from auth." + string(needed)})
	})
}
