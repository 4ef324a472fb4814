package costprocessor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costclient"
	"github.com/gputoll/gputoll/processors/costprocessor/internal/metadata"
)

// rateSource keeps the cost service's tariff, and the last known one while the service is down.
type rateSource struct {
	config    *Config
	settings  component.TelemetrySettings
	telemetry *metadata.TelemetryBuilder

	// tariff is nil until one has been received.
	tariff  atomic.Pointer[pricing.Tariff]
	encoded []byte
	client  *costclient.Client
	failing bool
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (r *rateSource) cacheFile() string { return filepath.Join(r.config.Directory, "tariff-v1.json") }

func (r *rateSource) start(ctx context.Context, host component.Host) (err error) {
	if r.client, err = costclient.New(ctx, r.config.CostService, host, r.settings); err != nil {
		return err
	}
	if r.config.Directory != "" {
		if err := os.MkdirAll(r.config.Directory, 0o700); err != nil {
			return err
		}
		saved, err := os.ReadFile(r.cacheFile())
		if err == nil {
			err = r.adopt(saved)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.settings.Logger.Warn("Could not read the last known rates", zap.Error(err))
		}
	}
	r.refresh(ctx)
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.running.Go(func() { r.run(ctx) })
	return nil
}

func (r *rateSource) shutdown(context.Context) error {
	if r.stop != nil {
		r.stop()
		r.running.Wait()
	}
	r.client.Close()
	r.telemetry.Shutdown()
	return nil
}

func (r *rateSource) run(ctx context.Context) {
	for {
		wait := r.config.RefreshInterval
		if r.failing {
			wait = min(wait, time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			r.refresh(ctx)
		}
	}
}

func (r *rateSource) refresh(ctx context.Context) {
	encoded, err := r.client.Get(ctx, pricing.TariffRoute)
	if err == nil && !bytes.Equal(encoded, r.encoded) {
		if err = r.adopt(encoded); err == nil && r.config.Directory != "" {
			err = renameio.WriteFile(r.cacheFile(), encoded, 0o600)
		}
	}
	if err != nil && ctx.Err() == nil {
		r.telemetry.LlmCostRateFailures.Add(ctx, 1)
		if !r.failing {
			r.settings.Logger.Warn("Could not refresh the rates: using the last known ones", zap.Bool("any_known", r.tariff.Load() != nil), zap.Error(err))
		}
	}
	r.failing = err != nil
}

func (r *rateSource) adopt(encoded []byte) error {
	var tariff pricing.Tariff
	if err := json.Unmarshal(encoded, &tariff); err != nil {
		return fmt.Errorf("not a tariff: %w", err)
	}
	if tariff.Currency == "" {
		return errors.New("not a tariff: it has no currency")
	}
	r.tariff.Store(&tariff)
	r.encoded = encoded
	return nil
}
