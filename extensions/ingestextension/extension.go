//go:generate mdatagen metadata.yaml

// Package ingestextension lets the stock OTLP receiver stand in for Langfuse:
// it serves Langfuse's path, and accepts Langfuse's keys beside bearer tokens.
package ingestextension

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/extensionauth"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/metadata"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

const (
	langfusePath = "/api/public/otel/v1/traces"
	otlpPath     = "/v1/traces"
)

// Config is the configuration of llm_ingest. It matters only where the extension is a receiver's authenticator.
type Config struct {
	Tokens   []configopaque.String `mapstructure:"tokens"`
	KeyPairs []KeyPair             `mapstructure:"key_pairs"`
}

// KeyPair is the keys of a Langfuse project.
type KeyPair struct {
	PublicKey string              `mapstructure:"public_key"`
	SecretKey configopaque.String `mapstructure:"secret_key"`
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if slices.Contains(c.Tokens, "") || slices.ContainsFunc(c.KeyPairs, func(p KeyPair) bool { return p.PublicKey == "" || p.SecretKey == "" }) {
		return errors.New("tokens and key_pairs must not hold empty values")
	}
	return nil
}

// NewFactory returns the factory of llm_ingest.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, func() component.Config { return &Config{} }, create, metadata.ExtensionStability)
}

func create(_ context.Context, set extension.Settings, cfg component.Config) (extension.Extension, error) {
	config := cfg.(*Config)
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	e := &ingest{secrets: auth.NewSecrets(config.Tokens...), telemetry: telemetry}
	for _, pair := range config.KeyPairs {
		e.secrets.AddPair(pair.PublicKey, string(pair.SecretKey))
	}
	return e, nil
}

type ingest struct {
	component.StartFunc
	component.ShutdownFunc
	secrets   auth.Secrets
	telemetry *metadata.TelemetryBuilder
}

var (
	_ extensionauth.Server           = (*ingest)(nil)
	_ extensionmiddleware.HTTPServer = (*ingest)(nil)
)

func (e *ingest) Authenticate(ctx context.Context, headers map[string][]string) (context.Context, error) {
	for name, values := range headers {
		if strings.EqualFold(name, "Authorization") && slices.ContainsFunc(values, e.secrets.Accept) {
			return ctx, nil
		}
	}
	return ctx, errors.New("send an ingest token, or a configured Langfuse key pair, in the Authorization header")
}

func (e *ingest) GetHTTPHandler(context.Context) (extensionmiddleware.WrapHTTPHandlerFunc, error) {
	return func(_ context.Context, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == langfusePath {
				r = r.Clone(r.Context())
				r.URL.Path, r.URL.RawPath = otlpPath, ""
			}
			if !e.refuseUnserved(w, r) && admitJSON(w, r) {
				next.ServeHTTP(w, r)
			}
		}), nil
	}, nil
}
