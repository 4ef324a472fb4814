// Package stopping lets an exporter stop soon, and say truly what becomes of its queue.
package stopping

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Grace is how long a request in flight may still take. One that is cut off may have arrived, and is sent again.
const Grace = 3 * time.Second

// Cutoff ends requests in flight, which exporterhelper's shutdown would wait for.
type Cutoff struct {
	over context.Context //nolint:containedctx // it is a signal to many requests, and belongs to none
	end  context.CancelFunc
}

// NewCutoff returns a Cutoff that has not begun.
func NewCutoff() *Cutoff {
	over, end := context.WithCancel(context.Background()) //nolint:gosec // Begin calls it
	return &Cutoff{over, end}
}

// Begin ends all requests after Grace.
func (c *Cutoff) Begin() { time.AfterFunc(Grace, c.end) }

// Bind is for use inside a push. Were the retry sender's own context to end, the queue would delete the batch.
func (c *Cutoff) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(c.over, cancel) //nolint:contextcheck // see over
	return ctx, func() { release(); cancel() }
}

// Logger corrects exporterhelper, which logs "Dropping data" also for a batch that a queue on disk keeps over a stop.
func Logger(logger *zap.Logger, queue *exporterhelper.QueueBatchConfig) *zap.Logger {
	if queue == nil || queue.StorageID == nil {
		return logger
	}
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return keptCore{core} }))
}

type keptCore struct{ zapcore.Core }

func (c keptCore) With(fields []zapcore.Field) zapcore.Core { return keptCore{c.Core.With(fields)} }

func (c keptCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if strings.HasPrefix(entry.Message, "Exporting failed. Dropping data.") {
		return checked.AddCore(entry, c)
	}
	return c.Core.Check(entry, checked)
}

func (c keptCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if slices.ContainsFunc(fields, isShutdown) {
		entry.Level, entry.Message, entry.Stack, fields = zapcore.InfoLevel, "A batch stays in the queue for the next start", "", nil
	}
	c.Core.Check(entry, nil).Write(fields...)
	return nil
}

// isShutdown goes by the text, since the error's type is internal to exporterhelper.
func isShutdown(field zapcore.Field) bool {
	err, ok := field.Interface.(error)
	return ok && strings.HasPrefix(err.Error(), "interrupted due to shutdown")
}
