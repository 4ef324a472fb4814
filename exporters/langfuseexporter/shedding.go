package langfuseexporter

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/diskspace"
	"github.com/gputoll/gputoll/internal/model/attr"
)

// class ranks a trace for shedding.
type class string

const (
	// classHealthy is a trace that the sampler kept only as baseline.
	classHealthy class = "healthy"
	// classPriority is any other: slow, failed, retried, or never judged.
	classPriority class = "priority"
)

func classOf(span ptrace.Span) class {
	if attr.Str(span.Attributes(), attr.SamplingReason) == "baseline" {
		return classHealthy
	}
	return classPriority
}

func classOfAll(spans []placed) class {
	if slices.ContainsFunc(spans, func(p placed) bool { return classOf(p.span) == classPriority }) {
		return classPriority
	}
	return classHealthy
}

type trace struct {
	class class
	spans []placed
	// shedFor is set once the trace has been turned away.
	shedFor reason
}

func byTrace(spans []placed) []*trace {
	var traces []*trace
	index := make(map[pcommon.TraceID]*trace)
	for _, p := range spans {
		t := index[p.span.TraceID()]
		if t == nil {
			t = &trace{class: classHealthy}
			index[p.span.TraceID()], traces = t, append(traces, t)
		}
		if t.spans = append(t.spans, p); classOf(p.span) == classPriority {
			t.class = classPriority
		}
	}
	return traces
}

// disk is the space that trace data leaves to metering.
type disk struct {
	free    diskspace.Gauge
	minFree int64
}

func (d *disk) lowFor(c class) bool {
	switch {
	case d.minFree == 0:
		return false
	case c == classHealthy:
		return d.free()/2 < d.minFree
	default:
		return d.free() < d.minFree
	}
}

// gate decides which traces enter one project's queue.
type gate struct {
	disk   *disk
	queue  *exporterhelper.QueueBatchConfig
	size   *queueSize
	count  counters
	logger *zap.Logger
	// shedding is set from the first loss until there is room for everything, so that it is logged once.
	shedding atomic.Bool
}

// admit returns the spans of the traces that there is room for, and the other traces. They are all from batch.
func (g *gate) admit(ctx context.Context, spans []placed, batch ptrace.Traces) (admitted []placed, shed []*trace) {
	if len(spans) == 0 {
		return nil, nil
	}
	used, capacity := g.size.read(ctx), int64(math.MaxInt64)
	if g.queue != nil && !g.queue.BlockOnOverflow {
		capacity = g.queue.QueueSize
	}
	// The upper half of the queue is reserved for priority traces.
	shared := capacity - capacity/2
	if !g.disk.lowFor(classHealthy) && used+g.weigh(batch) < shared {
		g.shedding.Store(false)
		return spans, nil
	}
	traces := byTrace(spans)
	for _, turn := range []class{classPriority, classHealthy} {
		for _, t := range traces {
			switch {
			case t.class != turn:
			case g.disk.lowFor(turn):
				t.shedFor = reasonDiskLow
			case turn == classHealthy && used >= shared:
				t.shedFor = reasonQueueReserved
			default:
				switch after := used + g.weigh(assemble(t.spans)); {
				case after > capacity:
					t.shedFor = reasonQueueFull
				case turn == classHealthy && after > capacity-capacity/4:
					// One huge trace may cross the half, but not by much.
					t.shedFor = reasonQueueReserved
				default:
					admitted, used = append(admitted, t.spans...), after
				}
			}
		}
	}
	return admitted, slices.DeleteFunc(traces, func(t *trace) bool { return t.shedFor == "" })
}

// weigh returns what spans add to the queue, or zero where that counts requests, which traces share.
func (g *gate) weigh(td ptrace.Traces) int64 {
	switch {
	case g.queue == nil:
		return 0
	case g.queue.Sizer == exporterhelper.RequestSizerTypeBytes:
		return int64(proto.TracesSize(td))
	case g.queue.Sizer == exporterhelper.RequestSizerTypeItems:
		return int64(td.SpanCount())
	}
	return 0
}

func (g *gate) report(ctx context.Context, shed []*trace) {
	for _, t := range shed {
		g.count.refused(ctx, t.shedFor, t.class, len(t.spans))
		if !g.shedding.Swap(true) {
			g.logger.Warn("Shedding traces, healthy ones first", zap.String("reason", string(t.shedFor)))
		}
	}
}
