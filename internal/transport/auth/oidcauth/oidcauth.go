// Package oidcauth verifies the OpenID Connect tokens that a proxy such as oauth2-proxy passes on, and gives their groups' grants.
package oidcauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	fetchTimeout = 10 * time.Second
	// keysMaxAge bounds how long a key that the issuer has withdrawn is trusted. A new one is fetched when it is first seen.
	keysMaxAge = time.Hour
)

// Settings describe the issuer, and what its groups may do.
type Settings struct {
	Issuer, Audience, GroupsClaim string
	// NameClaim is "" for the first of email, preferred_username and sub.
	NameClaim string
	Groups    map[string]auth.Grant
}

// Authenticator asks the issuer for nothing until the first token arrives, so that one that is down stops nothing else.
type Authenticator struct {
	settings Settings
	client   *http.Client
	logger   *slog.Logger

	discovery singleflight.Group
	current   atomic.Pointer[verifier]
}

type verifier struct {
	*oidc.IDTokenVerifier
	expires time.Time
}

// New returns an authenticator that reaches the issuer through the transport.
func New(settings Settings, transport http.RoundTripper, logger *slog.Logger) *Authenticator {
	return &Authenticator{settings: settings, client: &http.Client{Transport: transport, Timeout: fetchTimeout}, logger: logger}
}

// Authenticate implements auth.Authenticator. It never reads the proxy's headers with a user or groups, which are not signed.
func (a *Authenticator) Authenticate(r *http.Request) (auth.Caller, error) {
	raw := tokenOf(r.Header)
	if raw == "" {
		return auth.Caller{}, auth.ErrUnknown
	}
	verifier, err := a.verifier(r.Context())
	if err != nil {
		return auth.Caller{}, auth.ErrUnavailable
	}
	token, err := verifier.Verify(r.Context(), raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return auth.Caller{}, errors.New("your sign-in has expired: sign in again")
	} else if err != nil && strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys") { // go-oidc wraps no error
		a.warn(err)
		return auth.Caller{}, auth.ErrUnavailable
	}
	var all claims
	if err == nil {
		err = token.Claims(&all)
	}
	if err != nil {
		return auth.Caller{}, fmt.Errorf("the token is not valid: %w", err)
	}
	return a.callerOf(all)
}

// tokenOf returns the first that has the three parts of a JWT.
func tokenOf(header http.Header) string {
	scheme, bearer, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	for _, token := range []string{bearer, header.Get("X-Forwarded-Access-Token"), header.Get("X-Auth-Request-Access-Token")} {
		if strings.Count(token, ".") == 2 {
			return strings.TrimSpace(token)
		}
	}
	return ""
}

// verifier waits for the issuer only while it has never answered.
func (a *Authenticator) verifier(ctx context.Context) (*verifier, error) {
	known := a.current.Load()
	if known != nil && time.Now().Before(known.expires) {
		return known, nil
	}
	done := a.discovery.DoChan("", func() (any, error) { return nil, a.discover(context.WithoutCancel(ctx)) })
	if known != nil {
		return known, nil
	}
	select {
	case result := <-done:
		return a.current.Load(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *Authenticator) discover(ctx context.Context) error {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, a.client), a.settings.Issuer)
	if err != nil {
		a.warn(err)
		return err
	}
	a.current.Store(&verifier{provider.Verifier(&oidc.Config{ClientID: a.settings.Audience}), time.Now().Add(keysMaxAge)})
	return nil
}

func (a *Authenticator) warn(err error) {
	a.logger.Warn("Could not get the signing keys of auth.oidc.issuer", "issuer", outbound.Shown(a.settings.Issuer), "error", outbound.Cause(err))
}

func (a *Authenticator) callerOf(all claims) (caller auth.Caller, err error) {
	names := []string{a.settings.NameClaim, "email", "preferred_username", "sub"}
	if verified := string(all["email_verified"]); verified == "false" || verified == `"false"` {
		delete(all, "email")
	}
	for _, claim := range names {
		if values := all.texts(claim); caller.Name == "" && len(values) > 0 {
			caller.Name = strings.TrimSpace(values[0])
		}
	}
	if caller.Name == "" {
		return auth.Caller{}, errors.New("the token is not valid: it has no subject")
	}
	groups := all.texts(a.settings.GroupsClaim)
	for _, group := range groups {
		if grant, found := a.settings.Groups[group]; found {
			caller.Scope = caller.Scope.Union(grant.Scope)
			if !caller.Role.Includes(grant.Role) {
				caller.Role = grant.Role
			}
		}
	}
	switch {
	case len(groups) == 0:
		return auth.Caller{}, fmt.Errorf("%w: your token has no groups in the claim %q, so check the proxy's --scope and auth.oidc.groups_claim", auth.ErrNoGrant, a.settings.GroupsClaim)
	case caller.Role == "":
		return auth.Caller{}, fmt.Errorf("%w: none of your groups %q is in auth.oidc.groups", auth.ErrNoGrant, groups)
	}
	return caller, nil
}

type claims map[string]json.RawMessage

// texts reads a claim that is a text or a list of them. Dots lead into objects, as in realm_access.roles.
func (c claims) texts(name string) []string {
	var (
		list  []string
		one   string
		inner claims
	)
	outer, rest, nested := strings.Cut(name, ".")
	switch {
	case json.Unmarshal(c[name], &list) == nil:
		return list
	case json.Unmarshal(c[name], &one) == nil:
		return []string{one}
	case nested && json.Unmarshal(c[outer], &inner) == nil:
		return inner.texts(rest)
	}
	return nil
}
