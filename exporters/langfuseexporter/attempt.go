package langfuseexporter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
)

const (
	// probeEvery is the number of doubtful answers in a row after which an outage is ruled out again.
	probeEvery = 16
	// maxUnproven is the number of them that ends an attempt while nothing at all gets through.
	maxUnproven = 64
	// confirmations is how often a span must fail between good probes, so that a host that fails at random blames none.
	confirmations = 5
)

var errUndecided = errors.New("spans are refused, and no others have got through to show whose fault that is")

// attempt is one try at a batch. It halves what is refused, until each span is delivered, given up or left for later.
type attempt struct {
	*destination
	// left has the spans that are still to be sent.
	left []placed
	// err is a failure that is not the spans' fault. It ends the attempt.
	err error
	// doubts counts the doubtful answers since the last delivery.
	doubts int
	probed bool
}

// push sends one batch. Its error carries only the spans that are still to be sent.
func (d *destination) push(ctx context.Context, td ptrace.Traces) error {
	ctx, release := d.cutoff.Bind(ctx)
	defer release()
	a, spans := attempt{destination: d}, flatten(td)
	others, lone := d.suspects.separate(spans)
	if len(lone) == 0 {
		a.settle(ctx, spans, d.send(ctx, spans, td), true)
	} else {
		a.try(ctx, others)
	}
	// Those that have just failed alone get their verdict now, if the rest of the batch got through after them.
	var fresh []placed
	a.left, fresh = d.suspects.separate(a.left)
	for _, p := range append(lone, fresh...) {
		a.retry(ctx, p)
	}
	switch {
	case len(a.left) == 0:
		return nil
	case a.err == nil:
		if d.putBack(ctx, a.left) {
			return nil
		}
		a.err = errUndecided
	case len(a.left) == len(spans):
		return a.err
	}
	return consumererror.NewTraces(a.err, assemble(a.left))
}

// send posts td, which holds spans, and counts a delivery.
func (d *destination) send(ctx context.Context, spans []placed, td ptrace.Traces) answer {
	began := time.Now()
	answer := d.client.post(ctx, td)
	answer.began = began
	if answer.status != statusOK || len(spans) == 0 {
		return answer
	}
	d.suspects.prove(began)
	d.suspects.forget(spans)
	// The answer does not say which spans it rejects, and OTLP forbids sending them again.
	rejected := int(min(answer.rejected, int64(len(spans))))
	if rejected > 0 {
		d.count.refused(ctx, reasonPartialSuccess, classOfAll(spans), rejected)
		d.gate.logger.Warn("Spans were rejected in a partial success", zap.Int("spans", rejected), zap.String("message", answer.said))
	}
	d.count.delivered(ctx, len(spans)-rejected)
	return answer
}

func (a *attempt) try(ctx context.Context, spans []placed) {
	if len(spans) == 0 || a.over() {
		a.left = append(a.left, spans...)
		return
	}
	a.settle(ctx, spans, a.send(ctx, spans, assemble(spans)), false)
}

func (a *attempt) over() bool {
	return a.err != nil || (a.doubts >= maxUnproven && !a.suspects.provenSince(time.Time{}))
}

// settle acts on the answer to spans, which may be the whole batch.
func (a *attempt) settle(ctx context.Context, spans []placed, answer answer, whole bool) {
	if len(spans) == 1 && answer.status == statusTooLarge {
		answer = a.shrink(ctx, spans, answer)
	}
	switch {
	case answer.status == statusOK || len(spans) == 0:
		a.doubts = 0
		return
	case answer.doubtful:
		if _, again := a.suspects.lookUp(spans[0]); whole && !again {
			// Most failures pass by themselves.
			var f failures
			if len(spans) == 1 {
				f.first = answer.began
			}
			a.suspects.note(spans[0], f)
			a.err = answer.err
		} else if a.doubts++; !a.probed || a.doubts%probeEvery == 0 {
			a.probe(ctx)
		}
	case answer.status == statusBadRequest && !a.probed:
		a.probe(ctx)
	case answer.status != statusBadRequest && answer.status != statusTooLarge:
		a.err = answer.err
	}
	switch {
	case a.err != nil:
		a.left = append(a.left, spans...)
	case len(spans) > 1:
		a.try(ctx, spans[:len(spans)/2])
		a.try(ctx, spans[len(spans)/2:])
	case answer.doubtful:
		f, _ := a.suspects.lookUp(spans[0])
		a.suspects.note(spans[0], failures{first: cmp.Or(f.first, answer.began), last: time.Now()})
		a.left = append(a.left, spans...)
	case answer.status == statusTooLarge:
		a.condemn(ctx, spans[0], reasonTooLarge, answer)
	default:
		a.condemn(ctx, spans[0], reasonBadRequest, answer)
	}
}

// probe ends the attempt if the host refuses a request without spans too.
func (a *attempt) probe(ctx context.Context) {
	a.probed, a.err = true, a.client.probe(ctx)
}

// shrink halves a lone span until it fits, since the answer does not say what the limit is.
// A dead letter is the span as it came, so that a replay under a higher limit loses nothing.
func (a *attempt) shrink(ctx context.Context, lone []placed, answer answer) answer {
	td := assemble(lone)
	for answer.status == statusTooLarge && shorten(td, proto.TracesSize(td)/2) {
		answer = a.send(ctx, lone, td)
	}
	if answer.status == statusOK {
		a.count.shortened(ctx, 1)
	}
	return answer
}

// retry tries a span that has failed alone. It is to blame only if other spans got through since, and it still fails.
func (a *attempt) retry(ctx context.Context, p placed) {
	lone := []placed{p}
	failed, _ := a.suspects.lookUp(p)
	if !a.suspects.provenSince(failed.first) {
		if time.Since(failed.last) < a.backOff.MaxInterval {
			a.left = append(a.left, p)
		} else {
			a.try(ctx, lone)
		}
		return
	}
	var answer answer
	for i := 0; i < confirmations && a.err == nil; i++ {
		if answer = a.send(ctx, lone, assemble(lone)); !answer.doubtful {
			a.settle(ctx, lone, answer, false)
			return
		}
		if a.probe(ctx); a.err != nil {
			// Deliveries from before an outage prove nothing after it.
			a.suspects.note(p, failures{first: time.Now(), last: time.Now()})
		}
	}
	if a.err != nil {
		a.left = append(a.left, p)
		return
	}
	a.condemn(ctx, p, reasonAlwaysFails, answer)
}

func (a *attempt) condemn(ctx context.Context, p placed, why reason, answer answer) {
	if a.err = a.giveUp(ctx, p, why, answer.said); a.err != nil {
		a.left = append(a.left, p)
		return
	}
	a.suspects.forget([]placed{p})
}

// putBack moves undecided spans to the end of the queue. Were they to keep their consumer,
// a few such batches would hold back the very traffic that can decide them.
func (d *destination) putBack(ctx context.Context, spans []placed) bool {
	if queue := d.gate.queue; queue == nil || queue.WaitForResult || !d.backOff.Enabled {
		return false
	}
	// The retry sender's back-off starts anew with each batch, so this one follows the project.
	select {
	case <-d.stopping:
	case <-time.After(min(max(d.suspects.inDoubtFor()/4, d.backOff.InitialInterval), d.backOff.MaxInterval)):
	}
	// An attempt that ends early has not reached the last spans, so the next begins with them.
	slices.Reverse(spans)
	td := assemble(spans)
	if d.gate.size.read(ctx)+max(d.gate.weigh(td), 1) > d.gate.queue.QueueSize+d.gate.size.spare {
		return false
	}
	select {
	case <-d.stopping:
		// A queue in memory is being emptied, and would never end.
		if d.gate.queue.StorageID == nil {
			return false
		}
	default:
	}
	d.gate.logger.Warn("Some spans are refused. They wait in the queue until others get through", zap.Int("spans", len(spans)))
	return d.queue.ConsumeTraces(ctx, td) == nil
}
