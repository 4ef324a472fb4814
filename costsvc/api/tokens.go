package api

import (
	"errors"
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/internal/openapi"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Tokens are the credentials for each purpose. A token to close may also read.
//
// With none at all, every route is open. With only Ingest, which is how a single
// host takes spans from the network, reading and closing stay open. With any
// other, a purpose that has no token is shut.
type Tokens struct {
	Ingest, Read, Close []configopaque.String
	// Others know any further credentials, such as a team's token or an identity provider's.
	Others auth.Chain
}

type scope = auth.Role

const (
	scopeNone   scope = "none"
	scopeIngest       = auth.Ingest
	scopeRead         = auth.Read
	scopeClose        = auth.Close
)

// guard admits callers to routes.
type guard struct {
	callers auth.Chain
	// open has what anyone is given on the routes that need no credential.
	open map[auth.Role]auth.Grant
}

func newGuard(tokens Tokens) guard {
	g := guard{open: map[auth.Role]auth.Grant{scopeNone: {}}, callers: append(auth.Chain{
		auth.Static{Secrets: auth.NewSecrets(tokens.Close...), Grant: auth.Unscoped(auth.Close)},
		auth.Static{Secrets: auth.NewSecrets(tokens.Read...), Grant: auth.Unscoped(auth.Read)},
		auth.Static{Secrets: auth.NewSecrets(tokens.Ingest...), Grant: auth.Unscoped(auth.Ingest)},
	}, tokens.Others...)}
	if len(tokens.Read)+len(tokens.Close)+len(tokens.Others) == 0 {
		g.open[auth.Read], g.open[auth.Close] = auth.Unscoped(auth.Close), auth.Unscoped(auth.Close)
		if len(tokens.Ingest) == 0 {
			g.open[auth.Ingest] = auth.Unscoped(auth.Ingest)
		}
	}
	return g
}

// protect passes on the requests that may use the route, with their caller in the context.
func (g guard) protect(route route) http.Handler {
	rule := operationOf(route.pattern).Scoped
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, refusal := g.admit(w.Header(), r, route.needs, rule)
		if refusal != nil {
			_ = writeJSON(w, refusal.Status, refusal)
			return
		}
		route.handler.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller)))
	})
}

func (g guard) admit(answer http.Header, r *http.Request, needed auth.Role, rule openapi.ScopeRule) (auth.Caller, *Error) {
	if grant, open := g.open[needed]; open {
		return auth.Caller{Grant: grant}, nil
	}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		// A cache in front of a proxy that signs people in sees one address and no Authorization header.
		answer.Set("Cache-Control", "no-store")
	}
	refuse := func(status int, message string) (auth.Caller, *Error) {
		return auth.Caller{}, &Error{Status: status, Message: message}
	}
	needsToken := "this needs a token from auth." + string(needed)
	switch caller, err := g.callers.Authenticate(r); {
	case errors.Is(err, auth.ErrUnknown):
		answer.Set("WWW-Authenticate", `Basic realm="gputoll: any user name, and a token as the password"`)
		return refuse(http.StatusUnauthorized, needsToken)
	case errors.Is(err, auth.ErrUnavailable):
		return refuse(http.StatusServiceUnavailable, err.Error())
	case errors.Is(err, auth.ErrNoGrant):
		return refuse(http.StatusForbidden, err.Error())
	case err != nil:
		answer.Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		return refuse(http.StatusUnauthorized, err.Error())
	case !caller.Role.Includes(needed) && caller.Name != "" && needed != auth.Ingest:
		return refuse(http.StatusForbidden, "this needs a group that has the role "+string(needed)+" in auth.oidc.groups")
	case !caller.Role.Includes(needed):
		return refuse(http.StatusForbidden, needsToken)
	case !caller.Scope.All && rule != openapi.Shared && rule != openapi.Filtered:
		return refuse(http.StatusForbidden, "this shows all teams, and you may see only your own: "+needsToken)
	default:
		return caller, nil
	}
}
