//go:generate mdatagen metadata.yaml

// Package storageextension keeps exporters' queues in checksummed logs, where
// damage costs the damaged record and a full disk refuses only what is new.
package storageextension

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/extensions/storageextension/internal/metadata"
)

// Config is the configuration of llm_storage.
type Config struct {
	Directory string `mapstructure:"directory"`
	// Fsync makes every write wait for the disk, so that it survives a power loss.
	Fsync bool `mapstructure:"fsync"`
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if c.Directory == "" {
		return errors.New("directory must be set")
	}
	return nil
}

// NewFactory returns the factory of llm_storage.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, func() component.Config { return &Config{} }, create, metadata.ExtensionStability)
}

func create(_ context.Context, set extension.Settings, cfg component.Config) (extension.Extension, error) {
	config := cfg.(*Config)
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	return &logStorage{config, set.Logger, telemetry, flock.New(filepath.Join(config.Directory, "lock")), newProbeExporter}, err
}

type logStorage struct {
	config      *Config
	logger      *zap.Logger
	telemetry   *metadata.TelemetryBuilder
	lock        *flock.Flock
	newExporter exporterFactory
}

var _ storage.Extension = (*logStorage)(nil)

func (e *logStorage) Start(ctx context.Context, _ component.Host) error {
	if err := probeQueue(ctx, e.newExporter); err != nil {
		return fmt.Errorf("llm_storage does not know this Collector's persistent queue, and would strand what is queued: %w. "+
			"%s is untouched: build with the Collector version in gputoll's builder-config.yaml", err, e.config.Directory)
	}
	if err := os.MkdirAll(e.config.Directory, 0o700); err != nil {
		return err
	}
	locked, err := e.lock.TryLock()
	if err == nil && !locked {
		return fmt.Errorf("%s is in use by another process", e.config.Directory)
	}
	e.telemetry.LlmStorageDamagedRecords.Add(ctx, 0)
	return err
}

func (e *logStorage) Shutdown(context.Context) error {
	e.telemetry.Shutdown()
	return e.lock.Unlock()
}

func (e *logStorage) GetClient(ctx context.Context, kind component.Kind, id component.ID, name string) (storage.Client, error) {
	dir := filepath.Join(e.config.Directory, directoryName(kind, id, name))
	logger := e.logger.With(zap.String("directory", dir))
	s, err := openStore(dir, e.config.Fsync, logger, func(records int) {
		logger.Warn("Skipped damaged or half-written records", zap.Int("records", records))
		e.telemetry.LlmStorageDamagedRecords.Add(context.WithoutCancel(ctx), int64(records))
	})
	if err != nil {
		return nil, err
	}
	if kind == component.KindExporter {
		return client{newQueue(s, maps.Keys(s.index))}, nil
	}
	return client{s}, nil
}

var notPlain = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// directoryName must not change. The hash keeps apart ids that differ only in case, length or odd characters.
func directoryName(kind component.Kind, id component.ID, name string) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", kind.String(), id.String(), name))
	return fmt.Sprintf("%.80s-%x", notPlain.ReplaceAllString(id.String(), "_"), hash[:8])
}

type batcher interface {
	Batch(context.Context, ...*storage.Operation) error
	Close(context.Context) error
}

// client adds the single operations to a batcher.
type client struct{ batcher }

func (c client) Get(ctx context.Context, key string) ([]byte, error) {
	op := storage.GetOperation(key)
	err := c.Batch(ctx, op)
	return op.Value, err
}

func (c client) Set(ctx context.Context, key string, value []byte) error {
	return c.Batch(ctx, storage.SetOperation(key, value))
}

func (c client) Delete(ctx context.Context, key string) error {
	return c.Batch(ctx, storage.DeleteOperation(key))
}
