package otlpdestination

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// push retries every refusal that is not about the spans: a wrong token or address can be put right.
func (d *destination) push(ctx context.Context, td ptrace.Traces) error {
	ctx, release := d.cutoff.Bind(ctx)
	defer release()
	if td.SpanCount() == 0 {
		return nil
	}
	err := d.stock.ConsumeTraces(ctx, td)
	if err == nil {
		return nil
	}
	said := d.scrub(err.Error())
	answer, answered := status.FromError(err)
	switch large := tooLarge(answer); {
	case !consumererror.IsPermanent(err):
		return scrubbed{said, err}
	case !answered:
		return nil // a success whose body is not OTLP's
	case large && td.SpanCount() > 1:
		return d.pushHalves(ctx, td)
	case large || answer.Code() == codes.InvalidArgument:
		d.logger.Warn("The destination rejected spans for good", zap.Int("spans", td.SpanCount()), zap.String("error", said))
		d.drop(ctx, reasonRejected, td.SpanCount())
		return nil
	}
	return errors.New(strings.TrimPrefix(said, "Permanent error: "))
}

// tooLarge goes by the text: HTTP's 413 has no code of its own, and gRPC's is also that of a rate limit.
func tooLarge(answer *status.Status) bool {
	return strings.Contains(answer.Message(), "Status Code 413") || strings.Contains(answer.Message(), "body too large") ||
		(answer.Code() == codes.ResourceExhausted && strings.Contains(answer.Message(), "larger than max"))
}

// pushHalves returns an error that carries only the spans that are still to be sent.
func (d *destination) pushHalves(ctx context.Context, td ptrace.Traces) error {
	half := func(first bool) ptrace.Traces {
		part, before := ptrace.NewTraces(), td.SpanCount()/2
		td.CopyTo(part)
		attr.RemoveSpans(part, func(ptrace.Span) bool { before--; return (before >= 0) != first })
		return part
	}
	left := ptrace.NewTraces()
	var err error
	for _, part := range []ptrace.Traces{half(true), half(false)} {
		if err == nil {
			if err = d.push(ctx, part); err == nil {
				continue
			}
			if partly, ok := errors.AsType[consumererror.Traces](err); ok {
				part = partly.Data()
			}
		}
		part.ResourceSpans().MoveAndAppendTo(left.ResourceSpans())
	}
	if err != nil {
		return consumererror.NewTraces(err, left)
	}
	return nil
}

// scrub takes the headers' values out of an answer, which may quote a token without its scheme.
func (d *destination) scrub(text string) string {
	for _, header := range d.headers {
		if words := strings.Fields(string(header.Value)); len(words) > 0 {
			text = strings.NewReplacer(string(header.Value), outbound.Redacted, words[len(words)-1], outbound.Redacted).Replace(text)
		}
	}
	return text
}

// scrubbed keeps the cause, which may say how long to wait.
type scrubbed struct {
	text  string
	cause error
}

func (s scrubbed) Error() string { return s.text }
func (s scrubbed) Unwrap() error { return s.cause }

// partialSuccesses is the stock exporter's log, the only place where it tells of a partial success.
type partialSuccesses struct{ *destination }

func (partialSuccesses) Enabled(level zapcore.Level) bool    { return level == zapcore.WarnLevel }
func (p partialSuccesses) With([]zapcore.Field) zapcore.Core { return p }
func (partialSuccesses) Sync() error                         { return nil }

func (p partialSuccesses) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.Message == "Partial success response" {
		return checked.AddCore(entry, p)
	}
	return checked
}

func (p partialSuccesses) Write(_ zapcore.Entry, fields []zapcore.Field) error {
	var message string
	var spans int
	for _, field := range fields {
		message, spans = message+field.String, spans+int(max(field.Integer, 0))
	}
	p.drop(context.Background(), reasonPartialSuccess, spans)
	p.logger.Warn("Spans were rejected in a partial success", zap.Int("spans", spans), zap.String("message", p.scrub(message)))
	return nil
}
