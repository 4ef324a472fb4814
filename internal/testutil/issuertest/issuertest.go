// Package issuertest is an OpenID Connect issuer on loopback.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
)

// Audience is that of the tokens.
const Audience = "gputoll"

// Claims are added to those of a valid token, or replace them.
type Claims map[string]any

// Issuer signs tokens with the one key that it publishes.
type Issuer struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool

	key atomic.Pointer[signingKey]
}

type signingKey struct {
	*ecdsa.PrivateKey
	id string
}

// Start serves until the test ends.
func Start(t *testing.T) *Issuer {
	t.Helper()
	issuer := &Issuer{}
	issuer.Rotate(t)
	server := httptest.NewServer(issuer)
	t.Cleanup(server.Close)
	issuer.URL = server.URL
	return issuer
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if i.Down.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	key := i.key.Load()
	server := oidctest.Server{Algorithms: []string{oidc.ES256}, PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: key.id, Algorithm: oidc.ES256}}}
	server.SetIssuer(i.URL)
	server.ServeHTTP(w, r)
}

// Rotate replaces the key.
func (i *Issuer) Rotate(t *testing.T) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	i.key.Store(&signingKey{key, rand.Text()})
}

// Token is valid for a day, unless the claims say otherwise.
func (i *Issuer) Token(t *testing.T, more Claims) string {
	t.Helper()
	claims := Claims{"iss": i.URL, "aud": Audience, "sub": "id-1", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(claims, more)
	text, err := json.Marshal(claims)
	require.NoError(t, err)
	key := i.key.Load()
	return oidctest.SignIDToken(key.PrivateKey, key.id, oidc.ES256, string(text))
}
