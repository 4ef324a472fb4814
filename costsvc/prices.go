package costsvc

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/internal/timeline"
)

// configurePrices has the SQL views priced by the books in force.
func (s *Service) configurePrices() {
	books, log := s.books, s.store.Log()
	log.SetTimeline(func(ctx context.Context) (requestlog.Timeline, error) { return timeline.Of(ctx, books, log) })
}

// publishPrices does so at once, for a start or a reload, and then now and again, in case another replica had other settings.
func (s *Service) publishPrices(ctx context.Context) {
	const every = time.Minute
	for ctx.Err() == nil {
		if err := s.store.Log().PublishAll(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("Could not publish the prices; the SQL views keep the earlier ones until the next try", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		}
	}
}
