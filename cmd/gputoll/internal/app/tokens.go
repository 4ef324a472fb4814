package app

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/auth/oidcauth"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// publicTokens returns the credentials that listen.http accepts.
func publicTokens(ctx context.Context, cfg *config.Config, logger *slog.Logger) (api.Tokens, error) {
	tokens := api.Tokens{Ingest: cfg.Auth.Ingest, Read: cfg.Auth.Read, Close: cfg.Auth.Close, Others: cfg.Auth.ScopedTokens()}
	if provider := cfg.Auth.OIDC; provider != nil {
		secure, err := cfg.TLS.ClientConfig(ctx)
		if err != nil {
			return api.Tokens{}, err
		}
		tokens.Others = append(tokens.Others, oidcauth.New(oidcauth.Settings{
			Issuer: provider.Issuer, Audience: provider.Audience, Groups: provider.Grants(),
			GroupsClaim: cmp.Or(provider.GroupsClaim, "groups"), NameClaim: provider.NameClaim,
		}, outbound.Transport(secure), logger))
	}
	return tokens, nil
}
