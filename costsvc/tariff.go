package costsvc

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/addresses"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// learnEvery is how long the tariff can lag behind the ledger while nobody reads.
const learnEvery = 10 * time.Second

// learn completes the configured tariff from the ledger, so every replica comes to the same one.
func (s *Service) learn(ctx context.Context, configured *pricing.Tariff) (*pricing.Tariff, error) {
	subjects, err := s.store.Log().Subjects(ctx)
	tariff, fitsErr := s.fits.Complete(ctx, addresses.Learn(configured, subjects))
	return tariff, errors.Join(err, fitsErr)
}

// refreshTariff has Run configure the service again if the ledger now tells of another tariff.
func (s *Service) refreshTariff(ctx context.Context) error {
	tariff, err := s.learn(ctx, s.configured.Load().Tariff)
	if err != nil || reflect.DeepEqual(tariff, s.api.Load().Tariff) || !s.running.Load() {
		return err
	}
	return s.Reload(ctx, nil)
}

func (s *Service) keepLearning(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(learnEvery):
			if err := s.refreshTariff(ctx); err != nil && ctx.Err() == nil {
				s.logger.Warn("Could not complete the tariff from the ledger; the last one stays in force", "error", err)
			}
		}
	}
}
