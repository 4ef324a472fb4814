package costsvc

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/measuring"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

func (s *Service) addMeasuring(context.Context) error {
	// Both stores keep fits. The released interface cannot gain the methods.
	s.fits, s.leaderJobs = measuring.NewDays(s.store.(measuring.Store)), append(s.leaderJobs, s.measure)
	return nil
}

// measure fits the measured pools. It outlasts reloads, which its own fits cause.
func (s *Service) measure(ctx context.Context) {
	measurer := &measuring.Measurer{Usage: s.ledger, Days: s.fits, Engines: s.scrapedEngines}
	var bare *pricing.Tariff
	for failing := false; ctx.Err() == nil; {
		if next := s.api.Load().Tariff.WithFits(func(*pricing.Pool) []*gputime.Fit { return nil }); !reflect.DeepEqual(next, bare) {
			bare = next
		}
		err := s.measureOnce(ctx, measurer, bare)
		if err != nil && !failing && ctx.Err() == nil {
			s.logger.Warn("Could not measure the prices; the last ones stay in force until it can", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(measuring.Every):
		}
	}
}

func (s *Service) measureOnce(ctx context.Context, measurer *measuring.Measurer, tariff *pricing.Tariff) error {
	closed, err := s.store.Log().ClosedMonths(ctx)
	if err != nil {
		return err
	}
	stored, err := measurer.Round(ctx, tariff, func(day time.Time) bool { return slices.Contains(closed, statement.MonthOf(day).String()) })
	if err != nil || !stored {
		return err
	}
	return s.refreshTariff(ctx)
}

// scrapedEngines takes the first replica of a pool that serves one of the models, or that names none.
func (s *Service) scrapedEngines(pool string, models []string) measuring.Engines {
	for _, state := range s.monitor.Load().Snapshot() {
		for _, replica := range state.Replicas {
			if state.Pool == pool && replica.HasCounters && (replica.Model == "" || len(state.Replicas) == 1 || slices.Contains(models, replica.Model)) {
				return measuring.Engines{KVCacheTokens: replica.KVCacheTokens, Ranks: replica.Ranks}
			}
		}
	}
	return measuring.Engines{}
}
