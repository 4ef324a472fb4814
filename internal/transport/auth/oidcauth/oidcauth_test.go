package oidcauth_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/issuertest"
	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/auth/oidcauth"
)

type claims = issuertest.Claims

var (
	search  = auth.Grant{Role: auth.Read, Scope: auth.Scope{Teams: []string{"search"}}}
	finance = auth.Grant{Role: auth.Close, Scope: auth.Scope{All: true}}
)

func settingsOf(issuer *issuertest.Issuer) oidcauth.Settings {
	return oidcauth.Settings{Issuer: issuer.URL, Audience: issuertest.Audience, GroupsClaim: "groups", Groups: map[string]auth.Grant{
		"search": search, "finance": finance, "/acme, leads": {Role: auth.Read, Scope: auth.Scope{Organizations: []string{"acme"}}},
	}}
}

func with(a *oidcauth.Authenticator, header, value string) (auth.Caller, error) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set(header, value)
	return a.Authenticate(request)
}

func bearing(a *oidcauth.Authenticator, token string) (auth.Caller, error) {
	return with(a, "Authorization", "Bearer "+token)
}

var quiet = slog.New(slog.DiscardHandler)

func TestGroupsAddUpToOneGrantUnderTheBestName(t *testing.T) {
	issuer := issuertest.Start(t)
	a := oidcauth.New(settingsOf(issuer), nil, quiet)
	for _, c := range []struct {
		claims claims
		want   auth.Caller
	}{
		{claims{"groups": "search"}, auth.Caller{Name: "id-1", Grant: search}},
		{claims{"groups": []string{"finance", "search"}, "email": "ann@example.com", "preferred_username": "ann"}, auth.Caller{Name: "ann@example.com", Grant: finance}},
		{claims{"groups": []string{"search", "finance"}, "email": "cfo@example.com", "email_verified": false, "preferred_username": "ann"}, auth.Caller{Name: "ann", Grant: finance}},
		{claims{"groups": []string{"staff", "search", "/acme, leads"}, "aud": []string{"other", issuertest.Audience}}, auth.Caller{Name: "id-1", Grant: auth.Grant{
			Role: auth.Read, Scope: auth.Scope{Teams: []string{"search"}, Organizations: []string{"acme"}},
		}}},
	} {
		token := issuer.Token(t, c.claims)
		for header, value := range map[string]string{"Authorization": "bearer " + token, "X-Forwarded-Access-Token": token, "X-Auth-Request-Access-Token": token} {
			caller, err := with(a, header, value)
			require.NoError(t, err)
			assert.Equal(t, c.want, caller, header)
		}
	}
}

func TestClaimsCanBeNestedOrHaveDotsInTheirName(t *testing.T) {
	issuer := issuertest.Start(t)
	token := issuer.Token(t, claims{"realm_access": claims{"roles": []string{"search"}}, "https://example.com/groups": []string{"search"}, "name": "Ann", "email": "a@example.com"})
	for _, claim := range []string{"realm_access.roles", "https://example.com/groups"} {
		settings := settingsOf(issuer)
		settings.GroupsClaim, settings.NameClaim = claim, "name"
		caller, err := bearing(oidcauth.New(settings, nil, quiet), token)
		require.NoError(t, err)
		assert.Equal(t, auth.Caller{Name: "Ann", Grant: search}, caller)
	}
}

func TestAFaultyTokenIsRefusedWithItsCause(t *testing.T) {
	issuer, other := issuertest.Start(t), issuertest.Start(t)
	a := oidcauth.New(settingsOf(issuer), nil, quiet)
	for cause, token := range map[string]string{
		"has expired":         issuer.Token(t, claims{"groups": "finance", "exp": time.Now().Add(-time.Minute).Unix()}),
		"expected audience":   issuer.Token(t, claims{"groups": "finance", "aud": "grafana"}),
		"different provider":  issuer.Token(t, claims{"groups": "finance", "iss": other.URL}),
		"signature":           other.Token(t, claims{"groups": "finance", "iss": issuer.URL}),
		"no subject":          issuer.Token(t, claims{"groups": "finance", "sub": ""}),
		"has no groups":       issuer.Token(t, nil),
		`your groups ["ops"]`: issuer.Token(t, claims{"groups": []string{"ops"}}),
		"malformed":           "eyJhbGciOiJub25lIn0." + strings.Split(issuer.Token(t, claims{"groups": "finance"}), ".")[1] + ".",
		"no known credential": "a-static-token",
	} {
		caller, err := bearing(a, token)
		require.ErrorContains(t, err, cause)
		assert.Zero(t, caller, cause)
	}
	_, err := with(a, "X-Forwarded-Groups", "finance")
	require.ErrorIs(t, err, auth.ErrUnknown)
}

func TestAnIssuerMayBeDownAndMayRotateItsKey(t *testing.T) {
	issuer := issuertest.Start(t)
	var log strings.Builder
	a := oidcauth.New(settingsOf(issuer), nil, slog.New(slog.NewTextHandler(&log, nil)))
	check := func(token string) error { _, err := bearing(a, token); return err }
	first := issuer.Token(t, claims{"groups": "search"})

	issuer.Down.Store(true)
	require.ErrorIs(t, check(first), auth.ErrUnavailable)
	issuer.Down.Store(false)
	require.NoError(t, check(first))

	issuer.Down.Store(true)
	require.NoError(t, check(first), "the key is known")
	issuer.Rotate(t)
	second := issuer.Token(t, claims{"groups": "search"})
	require.Eventually(t, func() bool { return check(second) == auth.ErrUnavailable }, 5*time.Second, time.Millisecond) //nolint:errorlint // it is not wrapped
	issuer.Down.Store(false)
	require.Eventually(t, func() bool { return check(second) == nil && check(first) != nil }, 5*time.Second, time.Millisecond)

	assert.Contains(t, log.String(), "503")
	assert.NotContains(t, log.String(), strings.Split(first, ".")[2])
}

// direct reaches the issuer without a socket, which fake time needs.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	d.ServeHTTP(answer, r)
	return answer.Result(), nil
}

func TestAWithdrawnKeyIsDroppedAfterAnHourUnlessTheIssuerIsDown(t *testing.T) {
	issuer := issuertest.Start(t)
	synctest.Test(t, func(t *testing.T) {
		a, token := oidcauth.New(settingsOf(issuer), direct{issuer}, quiet), issuer.Token(t, claims{"groups": "search"})
		check := func() error { defer synctest.Wait(); _, err := bearing(a, token); return err }
		require.NoError(t, check())
		issuer.Rotate(t)
		issuer.Down.Store(true)
		time.Sleep(61 * time.Minute)
		require.NoError(t, check())
		require.NoError(t, check())
		issuer.Down.Store(false)
		require.NoError(t, check(), "this one sets off the refresh")
		require.ErrorContains(t, check(), "signature")
	})
}
