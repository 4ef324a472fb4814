package partition

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Deliver is how a partition's owner passes its releases to the exporters, so that it knows when they have arrived.
type Deliver func(td ptrace.Traces, exporters consumer.Traces) error

// Checkpoints counts the running llm_checkpoint processors. A receiver cannot see its pipeline,
// and without one every takeover would export its whole replay again.
var Checkpoints atomic.Int64

type deliverKey struct{}

// WithDeliver returns a context that carries deliver.
func WithDeliver(ctx context.Context, deliver Deliver) context.Context {
	return context.WithValue(ctx, deliverKey{}, deliver)
}

// DeliverOf returns the context's Deliver, or nil.
func DeliverOf(ctx context.Context) Deliver {
	deliver, _ := ctx.Value(deliverKey{}).(Deliver)
	return deliver
}
