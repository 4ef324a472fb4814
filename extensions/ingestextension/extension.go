//go:generate mdatagen metadata.yaml

// Package ingestextension lets the stock OTLP receiver stand in for Langfuse:
// it serves Langfuse's path, and accepts Langfuse's keys beside bearer tokens.
// It also bounds the memory that exports take, before they are decoded.
package ingestextension

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/extensionauth"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/metadata"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

// Config is the configuration of llm_ingest.
type Config struct {
	// Tokens and KeyPairs matter only where the extension is a receiver's authenticator.
	Tokens   []configopaque.String `mapstructure:"tokens"`
	KeyPairs []KeyPair             `mapstructure:"key_pairs"`
	// MaxRequestBytes bounds an export after decompression. Zero means 128 MiB.
	MaxRequestBytes int `mapstructure:"max_request_bytes"`
	// MaxSpans bounds the spans in an export. Zero means 100,000.
	MaxSpans int `mapstructure:"max_spans"`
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
	if c.MaxRequestBytes < 0 || c.MaxRequestBytes > 1<<30 {
		return errors.New("max_request_bytes must be from 0 to 1073741824")
	}
	if c.MaxSpans < 0 {
		return errors.New("max_spans must not be negative")
	}
	return nil
}

// NewFactory returns the factory of llm_ingest.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, func() component.Config { return &Config{} }, create, metadata.ExtensionStability)
}

func create(ctx context.Context, set extension.Settings, cfg component.Config) (extension.Extension, error) {
	config := cfg.(*Config)
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	e := &ingest{
		secrets: auth.NewSecrets(config.Tokens...), telemetry: telemetry, logger: set.Logger, logged: map[string]time.Time{},
		limiter: newLimiter(cmp.Or(config.MaxRequestBytes, defaultMaxRequestBytes), cmp.Or(config.MaxSpans, defaultMaxSpans)),
	}
	for _, pair := range config.KeyPairs {
		e.secrets.AddPair(pair.PublicKey, string(pair.SecretKey))
	}
	// Without a zero to start from, rate() would miss the first refusals.
	for _, r := range []refusal{tooLarge, malformed, busy} {
		e.count(ctx, r, 0)
	}
	return e, nil
}

type ingest struct {
	component.StartFunc
	component.ShutdownFunc
	secrets   auth.Secrets
	telemetry *metadata.TelemetryBuilder
	logger    *zap.Logger
	limiter   *limiter

	mu sync.Mutex
	// logged is when each reason for a refusal was last logged.
	logged map[string]time.Time
}

var (
	_ extensionauth.Server           = (*ingest)(nil)
	_ extensionmiddleware.HTTPServer = (*ingest)(nil)
	_ extensionmiddleware.GRPCServer = (*ingest)(nil)
)

func (e *ingest) Authenticate(ctx context.Context, headers map[string][]string) (context.Context, error) {
	for name, values := range headers {
		if strings.EqualFold(name, "Authorization") && slices.ContainsFunc(values, e.secrets.Accept) {
			return ctx, nil
		}
	}
	return ctx, errors.New("send an ingest token, or a configured Langfuse key pair, in the Authorization header")
}
