package forwardexporter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/exporters/forwardexporter/internal/metadata"
	"github.com/gputoll/gputoll/exporters/internal/edgequeue"
	"github.com/gputoll/gputoll/extensions/edgesextension"
)

const (
	tracesPath = "/v1/traces"
	protobuf   = "application/x-protobuf"

	reasonRejected edgequeue.Reason = "rejected"
)

// errRejected is an answer that may be about the body. The stock receiver answers 400 to one that is too large.
var errRejected = errors.New("the request was rejected")

// sender empties the queue.
type sender struct {
	config    *Config
	settings  component.TelemetrySettings
	name      string
	telemetry *metadata.TelemetryBuilder
	client    *http.Client
}

func (s *sender) dropped(ctx context.Context, why edgequeue.Reason, spans int) {
	s.telemetry.LlmForwardDroppedSpans.Add(ctx, int64(spans), metric.WithAttributes(attribute.String("reason", string(why))))
}

func (s *sender) start(ctx context.Context, host component.Host) (err error) {
	s.dropped(ctx, reasonRejected, 0)
	if s.client, err = s.config.HTTP.ToClient(ctx, host.GetExtensions(), s.settings); err == nil {
		s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return err
}

func (s *sender) shutdown(context.Context) error {
	if s.client != nil {
		s.client.CloseIdleConnections()
	}
	return nil
}

// send has every refusal retried: a wrong token, address or certificate can be put right.
func (s *sender) send(ctx context.Context, b *edgequeue.Batch) error {
	err := s.post(ctx, b, b.Body)
	if errors.Is(err, errRejected) {
		// A host that rejects an empty request too is itself at fault.
		if probeErr := s.post(ctx, b, nil); probeErr == nil {
			err = s.salvage(ctx, b, b.Body, err)
		}
	}
	return err
}

// salvage halves a rejected part of b until the spans to blame are alone, and drops those.
// After an error the whole batch comes again, and llm_correlate ignores what it has seen.
func (s *sender) salvage(ctx context.Context, b *edgequeue.Batch, body []byte, rejection error) error {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	spans := int(b.Spans)
	if err == nil {
		spans = td.SpanCount()
	}
	if err != nil || spans <= 1 {
		s.settings.Logger.Warn("Dropped spans that cannot be delivered", zap.Int("spans", spans), zap.Int("bytes", len(body)), zap.Error(rejection))
		s.dropped(ctx, reasonRejected, spans)
		return nil //nolint:nilerr // what does not decode never will
	}
	for _, half := range edgequeue.Halves(td) {
		if body, err = new(ptrace.ProtoMarshaler).MarshalTraces(half); err == nil {
			err = s.post(ctx, b, body)
		}
		if errors.Is(err, errRejected) {
			err = s.salvage(ctx, b, body, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// post sends all or part of b.
func (s *sender) post(ctx context.Context, b *edgequeue.Batch, body []byte) error {
	url := strings.TrimSuffix(strings.TrimSuffix(s.config.HTTP.Endpoint, "/"), tracesPath) + tracesPath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	progress := edgesextension.Progress{Edge: s.name, First: time.Unix(0, b.First), Last: time.Unix(0, b.Last), Sent: time.Now()}
	request.Header.Set(edgesextension.Header, progress.String())
	request.Header.Set("Content-Type", protobuf)
	if s.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(s.config.Token))
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	const quoted = 300
	answer, _ := io.ReadAll(io.LimitReader(response.Body, quoted)) // the status has said what matters
	switch status := response.StatusCode; {
	case status == http.StatusOK && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"): // as a login page is
		return nil
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w with %d: %q", errRejected, status, answer)
	default:
		return fmt.Errorf("the endpoint answered %d: %q", status, answer)
	}
}
