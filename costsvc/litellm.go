package costsvc

import (
	"context"

	"github.com/gputoll/gputoll/costsvc/internal/priceschedule"
)

// addPriceSchedule adds it even while it is off, because a reload can turn it on.
func (s *Service) addPriceSchedule(context.Context) error {
	s.schedule = priceschedule.New(s.httpClient(), s.logger, s.leaderMetrics)
	s.leaderJobs = append(s.leaderJobs, s.schedule.Run)
	return nil
}
