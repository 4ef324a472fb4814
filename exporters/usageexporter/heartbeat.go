package usageexporter

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	// firstHeartbeat leaves the receivers time to start, since exporters start before them.
	firstHeartbeat    = time.Second
	heartbeatInterval = 10 * time.Second
)

// startHeartbeat sends empty batches, by which the cost service tells idle GPUs from collectors that are down.
// They bypass the queue, because a late one would vouch for the wrong time.
func (s *sender) startHeartbeat(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for wait := firstHeartbeat; ; wait = heartbeatInterval {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			if err := s.post(ctx, sighting.EmptyBatch(0)); err != nil {
				s.log.Debug("The cost service did not take a heartbeat", zap.Error(err))
			}
		}
	}()
	return func() { cancel(); <-done }
}
