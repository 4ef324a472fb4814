package app

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/auth/oidcauth"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// readers checks the credentials to read and close, which a reload replaces.
type readers struct {
	transport http.RoundTripper
	logger    *slog.Logger
	chain     atomic.Pointer[auth.Chain]

	// signIn outlasts a reload that leaves its provider as it is, and so keeps the issuer's keys.
	provider *config.OIDC
	signIn   *oidcauth.Authenticator
}

func newReaders(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*readers, error) {
	secure, err := cfg.TLS.ClientConfig(ctx)
	if err != nil {
		return nil, err
	}
	r := &readers{transport: outbound.Transport(secure), logger: logger}
	r.configure(cfg.Auth)
	return r, nil
}

// configure must not be called concurrently.
func (r *readers) configure(access config.Auth) {
	chain := access.ReaderTokens()
	if provider := access.OIDC; provider != nil {
		if !reflect.DeepEqual(provider, r.provider) {
			r.provider, r.signIn = provider, oidcauth.New(oidcauth.Settings{
				Issuer: provider.Issuer, Audience: provider.Audience, Groups: provider.Grants(),
				GroupsClaim: cmp.Or(provider.GroupsClaim, "groups"), NameClaim: provider.NameClaim,
			}, r.transport, r.logger)
		}
		chain = append(chain, r.signIn)
	}
	r.chain.Store(&chain)
}

// Authenticate implements auth.Authenticator.
func (r *readers) Authenticate(request *http.Request) (auth.Caller, error) {
	return r.chain.Load().Authenticate(request)
}
