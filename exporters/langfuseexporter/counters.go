package langfuseexporter

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gputoll/gputoll/exporters/langfuseexporter/internal/metadata"
)

// reason says why spans were given up.
type reason string

const (
	reasonMissingID      reason = "missing_id"
	reasonTooLarge       reason = "too_large"
	reasonBadRequest     reason = "bad_request"
	reasonQueueFull      reason = "queue_full"
	reasonNotQueued      reason = "not_queued"
	reasonQueueReserved  reason = "queue_reserved"
	reasonDiskLow        reason = "disk_low"
	reasonAlwaysFails    reason = "always_fails"
	reasonPartialSuccess reason = "partial_success"
)

// cause says why a dead letter was dropped.
type cause string

const (
	causeStoreFull cause = "store_full"
	causeDiskLow   cause = "disk_low"
)

// counters are one project's metrics.
type counters struct {
	telemetry *metadata.TelemetryBuilder
	project   attribute.KeyValue
}

func newCounters(telemetry *metadata.TelemetryBuilder, project string) counters {
	return counters{telemetry, attribute.String("project", project)}
}

// open starts at zero the series that alerts watch, since increase() misses a series' first value.
func (c counters) open(ctx context.Context) {
	c.delivered(ctx, 0)
	c.shortened(ctx, 0)
	for _, why := range []reason{reasonMissingID, reasonTooLarge, reasonBadRequest, reasonQueueFull, reasonNotQueued, reasonDiskLow, reasonAlwaysFails, reasonPartialSuccess} {
		c.refused(ctx, why, classHealthy, 0)
		c.refused(ctx, why, classPriority, 0)
	}
	c.refused(ctx, reasonQueueReserved, classHealthy, 0)
	c.deadLetters(ctx, 0)
	c.droppedLetters(ctx, causeStoreFull, 0)
	c.droppedLetters(ctx, causeDiskLow, 0)
	for _, class := range []status{statusOK, statusUnauthorized, statusWrongEndpoint} {
		c.responses(ctx, class, 0)
	}
}

func (c counters) delivered(ctx context.Context, n int) {
	c.telemetry.LangfuseDeliveredSpans.Add(ctx, int64(n), metric.WithAttributes(c.project))
}

func (c counters) shortened(ctx context.Context, n int) {
	c.telemetry.LangfuseShortenedSpans.Add(ctx, int64(n), metric.WithAttributes(c.project))
}

func (c counters) refused(ctx context.Context, why reason, of class, n int) {
	c.telemetry.LangfuseRefusedSpans.Add(ctx, int64(n),
		metric.WithAttributes(c.project, attribute.String("reason", string(why)), attribute.String("class", string(of))))
}

func (c counters) refusedAll(ctx context.Context, why reason, spans []placed) {
	for _, t := range byTrace(spans) {
		c.refused(ctx, why, t.class, len(t.spans))
	}
}

func (c counters) deadLetters(ctx context.Context, n int) {
	c.telemetry.LangfuseDeadLetters.Add(ctx, int64(n), metric.WithAttributes(c.project))
}

func (c counters) droppedLetters(ctx context.Context, why cause, n int) {
	c.telemetry.LangfuseDroppedDeadLetters.Add(ctx, int64(n), metric.WithAttributes(attribute.String("cause", string(why))))
}

func (c counters) responses(ctx context.Context, class status, n int) {
	c.telemetry.LangfuseResponses.Add(ctx, int64(n), metric.WithAttributes(c.project, attribute.String("status", string(class))))
}
