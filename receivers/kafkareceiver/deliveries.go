package kafkareceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// maxInFlight bounds a domain's batches at the exporters. There must be several: the Langfuse exporter
// can blame a span that always fails only when later ones get through.
const maxInFlight = 16

// deliveries exports batches side by side, and tells which checkpoint they have made safe.
type deliveries struct {
	slots   chan struct{}
	running sync.WaitGroup
	// pending is in the order of release.
	pending []step
}

// step is a batch, whose outcome comes through done, or else a checkpoint.
type step struct {
	done       chan error
	checkpoint *checkpoint
}

func (d *deliveries) start(ctx context.Context, td ptrace.Traces, exporters consumer.Traces) error {
	select {
	case d.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	own, done := ptrace.NewTraces(), make(chan error, 1)
	td.CopyTo(own) // td is the caller's again when this returns
	d.pending = append(d.pending, step{done: done})
	d.running.Go(func() {
		err := exporters.ConsumeTraces(ctx, own)
		// The exporter has counted what it refuses for good. It says the same of a batch that is cut off halfway.
		if consumererror.IsPermanent(err) {
			err = ctx.Err()
		}
		done <- err
		<-d.slots
	})
	return nil
}

func (d *deliveries) mark(c checkpoint) {
	if last := len(d.pending) - 1; last >= 0 && d.pending[last].checkpoint != nil {
		d.pending = d.pending[:last]
	}
	d.pending = append(d.pending, step{checkpoint: &c})
}

// safe returns the newest checkpoint before which all is delivered, unless it has returned that before.
func (d *deliveries) safe() (newest *checkpoint, err error) {
	for ; len(d.pending) > 0; d.pending = d.pending[1:] {
		if first := d.pending[0]; first.checkpoint != nil {
			newest = first.checkpoint
		} else if len(first.done) == 0 {
			break
		} else if err = <-first.done; err != nil {
			d.pending = []step{{done: make(chan error)}} // nothing after it is ever safe
			break
		}
	}
	return newest, err
}
