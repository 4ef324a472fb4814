// Package stopping lets an exporter stop soon, and say truly what becomes of its queue.
package stopping

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer/consumererror"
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

// Marked wraps an exporter's push, so that Logger can tell its errors from any other.
func Marked[T any](push func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, data T) error {
		err := push(ctx, data)
		if err == nil || consumererror.IsPermanent(err) {
			return err
		}
		return retryableError{err}
	}
}

type retryableError struct{ error }

func (e retryableError) Unwrap() error { return e.error }

// Logger corrects exporterhelper, which logs a batch as dropped even when a queue on disk keeps it over a stop.
// While retries have no end, only a stop makes it give up on a retryable error of a Marked push.
func Logger(logger *zap.Logger, queue *exporterhelper.QueueBatchConfig, retry configretry.BackOffConfig) *zap.Logger {
	if queue == nil || queue.StorageID == nil || !retry.Enabled || retry.MaxElapsedTime > 0 {
		return logger
	}
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return keptCore{core} }))
}

type keptCore struct{ zapcore.Core }

func (c keptCore) With(fields []zapcore.Field) zapcore.Core { return keptCore{c.Core.With(fields)} }

func (c keptCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.Level == zapcore.ErrorLevel {
		return checked.AddCore(entry, c)
	}
	return c.Core.Check(entry, checked)
}

func (c keptCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if slices.ContainsFunc(fields, isRetryable) {
		entry.Level, entry.Message, entry.Stack, fields = zapcore.InfoLevel, "A batch stays in the queue for the next start", "", nil
	}
	c.Core.Check(entry, nil).Write(fields...)
	return nil
}

func isRetryable(field zapcore.Field) bool {
	err, ok := field.Interface.(error)
	return ok && errors.As(err, new(retryableError))
}
