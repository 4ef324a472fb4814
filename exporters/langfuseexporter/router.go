package langfuseexporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/disk/deadletter"
	"github.com/gputoll/gputoll/internal/model/attr"
)

// router maps each batch while its traces are still together, and hands the spans to their projects' queues.
type router struct {
	config *Config
	// destinations has the main project first.
	destinations []*destination
	byTeam       map[string]*destination
	sent         *lru.Cache[audience, sentLabels]
}

// Capabilities leaves MutatesData unset: see attr.Writable.
func (*router) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (r *router) Start(ctx context.Context, host component.Host) (err error) {
	var letters *deadletter.Store
	if r.config.Directory != "" {
		if letters, err = deadletter.Open(r.config.Directory, r.config.DeadLetterBytes); err != nil {
			return fmt.Errorf("open the dead letters: %w", err)
		}
	}
	for _, d := range r.destinations {
		d.letters = letters
		if err := d.queue.Start(ctx, host); err != nil {
			return err
		}
	}
	return nil
}

// Shutdown stops the projects side by side, so that hosts that hang cost one wait in all.
func (r *router) Shutdown(ctx context.Context) error {
	results := make(chan error)
	for _, d := range r.destinations {
		go func() { results <- d.shutdown(ctx) }()
	}
	var err error
	for range r.destinations {
		err = errors.Join(err, <-results)
	}
	return err
}

func (r *router) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	td = attr.Writable(td)
	attr.RemoveSpans(td, func(span ptrace.Span) bool {
		unusable := span.TraceID().IsEmpty() || span.SpanID().IsEmpty()
		if unusable {
			r.destinationOf(span).count.refused(ctx, reasonMissingID, classOf(span), 1)
		}
		return unusable
	})
	spans := flatten(td)
	for _, t := range treesOf(spans) {
		if slices.ContainsFunc(t.members, func(m *member) bool { return r.config.makesRoot(m.own.team) }) {
			t.makeRoots()
		}
		t.shareLabels(r.sent)
		t.linkPrompts()
		t.summarize()
	}
	routed := make(map[*destination][]placed)
	for _, p := range spans {
		mapSpan(p.span)
		d := r.destinationOf(p.span)
		routed[d] = append(routed[d], p)
	}
	shed := make(map[*destination][]*trace)
	for d, all := range routed {
		routed[d], shed[d] = d.gate.admit(ctx, all, td)
	}
	err := r.enqueue(ctx, routed)
	// A batch that will come again has lost nothing yet.
	if err == nil || consumererror.IsPermanent(err) {
		for d, traces := range shed {
			d.gate.report(ctx, traces)
		}
	}
	return err
}

func (r *router) destinationOf(span ptrace.Span) *destination {
	return cmp.Or(r.byTeam[attr.Str(span.Attributes(), attr.Team)], r.destinations[0])
}

// enqueue invites a retry only when it queued nothing, because Langfuse counts a re-sent span twice.
func (r *router) enqueue(ctx context.Context, routed map[*destination][]placed) error {
	var failure error
	failed, settled := make(map[*destination][]placed), false
	for _, d := range r.destinations {
		for _, item := range d.items(ctx, routed[d]) {
			switch err := d.queue.ConsumeTraces(ctx, item); {
			case err == nil:
				settled = true
			case errors.Is(err, exporterhelper.ErrQueueIsFull):
				// Pushing back would let one dead host stall every project.
				d.count.refusedAll(ctx, reasonQueueFull, flatten(item))
				settled = true
			default:
				failure = err
				failed[d] = append(failed[d], flatten(item)...)
			}
		}
	}
	if failure == nil || !settled {
		return failure
	}
	for d, spans := range failed {
		d.count.refusedAll(ctx, reasonNotQueued, spans)
	}
	return consumererror.NewPermanent(failure)
}
