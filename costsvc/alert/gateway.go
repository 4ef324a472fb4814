package alert

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/model/advice"
)

// isGatewayQueue reports whether a metric is the depth of one of LiteLLM's spend queues. Versions keep adding to them.
func isGatewayQueue(metric string) bool {
	return strings.HasPrefix(metric, "litellm_") && strings.HasSuffix(metric, "_spend_update_queue_size")
}

// Gateways checks the LiteLLM proxies' spend queues.
func Gateways(source Source, limit float64) Check {
	return Check{Name: "gateways", Run: func(ctx context.Context, _ time.Time, found *Findings) error {
		for _, page := range source(ctx) {
			if page.Err != nil {
				fix := "Check the proxy, its prometheus callback and litellm.metrics."
				if scrape.IsUnauthorized(page.Err) {
					fix = advice.MetricsKey
				}
				raiseDown(found, Labels{Component: "gateway", Target: page.Address}, "LiteLLM", page.Err.Error(), fix, QueueBacklog)
				continue
			}
			for metric := range page.Metrics {
				if !isGatewayQueue(metric) {
					continue
				}
				// Each worker process reports its own view, which for Redis is of the same queue.
				waiting, _ := page.Metrics.Max(metric)
				if queue := strings.TrimSuffix(strings.TrimPrefix(metric, "litellm_"), "_size"); waiting > limit {
					found.Raise(QueueBacklog, Labels{Queue: QueueGateway, Component: queue, Target: page.Address}, Warning,
						fmt.Sprintf("%.0f spend updates wait in LiteLLM's %s at %s, so its budgets lag behind.", waiting, queue, page.Address),
						"Check LiteLLM's PostgreSQL and Redis. With many proxies, set general_settings.use_redis_transaction_buffer: true.")
				}
			}
		}
		return nil
	}}
}
