package langfuseexporter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/exporters/langfuseexporter/internal/metadata"
	"github.com/gputoll/gputoll/internal/disk/deadletter"
)

// giveUp keeps a span as a dead letter, and counts it. After an error the queue must hold on to it.
func (d *destination) giveUp(ctx context.Context, p placed, why reason, said string) error {
	if d.letters != nil {
		if err := d.keep(ctx, p, why, said); err != nil {
			return fmt.Errorf("store a dead letter: %w", err)
		}
	}
	d.count.refused(ctx, why, classOf(p.span), 1)
	return nil
}

func (d *destination) keep(ctx context.Context, p placed, why reason, said string) error {
	// Waiting for space would block the queue, whose draining is what frees it.
	if d.gate.disk.lowFor(classPriority) {
		d.count.droppedLetters(ctx, causeDiskLow, 1)
		return nil
	}
	body, err := proto.MarshalTraces(assemble([]placed{p}))
	if err != nil {
		return err
	}
	project := d.client.project
	dropped, err := d.letters.Put(deadletter.Letter{Body: body, Envelope: deadletter.Envelope{
		Time: time.Now().UTC(), Project: project.Name, Teams: project.Teams, Host: project.Host, PublicKey: string(project.PublicKey),
		TraceID: p.span.TraceID().String(), SpanID: p.span.SpanID().String(), Reason: string(why), Answer: said,
	}})
	switch {
	case err == nil:
		d.count.deadLetters(ctx, 1)
	case errors.Is(err, deadletter.ErrTooLarge):
		dropped, err = 1, nil
	}
	d.count.droppedLetters(ctx, causeStoreFull, dropped)
	return err
}

// ErrRefused marks a dead letter that Langfuse refused again. Other errors are not the letter's fault.
var ErrRefused = errors.New("refused again")

// Resender sends dead letters to one project, outside a collector.
type Resender struct{ client *client }

// NewResender returns a Resender for the main project of config.
func NewResender(ctx context.Context, config *Config) (*Resender, error) {
	project := config.allProjects()[0]
	if err := project.checkAccess(); err != nil {
		return nil, err
	}
	set := component.TelemetrySettings{Logger: zap.NewNop(), MeterProvider: metricnoop.NewMeterProvider(), TracerProvider: tracenoop.NewTracerProvider()}
	telemetry, err := metadata.NewTelemetryBuilder(set)
	if err != nil {
		return nil, err
	}
	c := newClient(config, project, newCounters(telemetry, project.Name))
	return &Resender{c}, c.start(ctx, nil, set)
}

// Send tries once.
func (r *Resender) Send(ctx context.Context, letter deadletter.Letter) error {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(letter.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	answer := r.client.post(ctx, td)
	if answer.status == statusBadRequest || answer.status == statusTooLarge || (answer.doubtful && r.client.probe(ctx) == nil) {
		return fmt.Errorf("%w: %s", ErrRefused, answer.said)
	}
	if answer.rejected > 0 {
		return fmt.Errorf("%w: %s", ErrRefused, answer.said)
	}
	return answer.err
}
