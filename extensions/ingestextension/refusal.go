package ingestextension

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/admission"
	"github.com/gputoll/gputoll/extensions/ingestextension/internal/split"
)

// refusal is a kind of answer to an export that is not taken.
// Python's exporter does not retry 429, and does retry RESOURCE_EXHAUSTED, so neither is used.
type refusal struct {
	reason string
	http   int
	grpc   codes.Code
	advice string
}

var (
	tooLarge = refusal{
		"too_large", http.StatusRequestEntityTooLarge, codes.InvalidArgument,
		"Its spans are lost. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE on the sender, or have it send less content",
	}
	malformed = refusal{"malformed", http.StatusBadRequest, codes.InvalidArgument, "Its spans are lost"}
	busy      = refusal{
		"busy", http.StatusServiceUnavailable, codes.Unavailable,
		"Send it again. If this lasts, lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE on the senders, or add collectors",
	}

	errEvicted     = errors.New("the export was slow to arrive while others waited")
	errInterrupted = errors.New("the export did not arrive whole")
)

// logInterval is the least time between two log lines for one reason.
const logInterval = 10 * time.Second

// refuse counts and logs a refusal, and returns the answer to it.
func (e *ingest) refuse(ctx context.Context, sender string, cause error) (refusal, *status.Status) {
	r := malformed
	switch {
	case errors.Is(cause, split.ErrTooLarge):
		r = tooLarge
	case errors.Is(cause, admission.ErrBusy), errors.Is(cause, errEvicted), errors.Is(cause, errInterrupted):
		r = busy
	}
	e.count(ctx, r, 1)
	answer := status.Newf(r.grpc, "%v. %s", cause, r.advice)

	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.logged[r.reason]) >= logInterval {
		e.logged[r.reason] = time.Now()
		e.logger.Warn("Refused an export: "+answer.Message(), zap.String("reason", r.reason), zap.String("sender", sender))
	}
	return r, answer
}

func (e *ingest) count(ctx context.Context, r refusal, n int64) {
	e.telemetry.LlmIngestRefusedRequests.Add(ctx, n, metric.WithAttributes(attribute.String("reason", r.reason)))
}
