// Package replay sends recorded OTLP batches to a collector.
package replay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const maxLine = 128 << 20

// Batches yields the export requests of a file of OTLP/JSON lines, which may be
// gzipped. A bad line yields an error that names it, and reading goes on.
func Batches(file io.Reader) iter.Seq2[ptrace.Traces, error] {
	return func(yield func(ptrace.Traces, error) bool) {
		buffered := bufio.NewReader(file)
		var source io.Reader = buffered
		if start, _ := buffered.Peek(2); string(start) == "\x1f\x8b" {
			var err error
			if source, err = gzip.NewReader(buffered); err != nil {
				yield(ptrace.Traces{}, err)
				return
			}
		}
		lines := bufio.NewScanner(source)
		lines.Buffer(nil, maxLine)
		number := 1
		for ; lines.Scan(); number++ {
			line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(line) == 0 {
				continue
			}
			td, err := parse(line)
			if err != nil {
				err = fmt.Errorf("line %d: %w", number, err)
			}
			if !yield(td, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(ptrace.Traces{}, fmt.Errorf("line %d is longer than the limit of 128 MiB", number))
		} else if err != nil {
			yield(ptrace.Traces{}, err)
		}
	}
}

func parse(line []byte) (ptrace.Traces, error) {
	td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
	if err != nil || (td.ResourceSpans().Len() == 0 && !bytes.Contains(line, []byte("resourceSpans"))) {
		// The parser's own message quotes the line, and with it prompts.
		return td, errors.New("not an OTLP/JSON export of traces: each line must be one whole object with resourceSpans, in UTF-8")
	}
	return td, nil
}

// Shift moves every span and event in time.
func Shift(td ptrace.Traces, by time.Duration) {
	move := func(at pcommon.Timestamp) pcommon.Timestamp { return pcommon.NewTimestampFromTime(at.AsTime().Add(by)) }
	for _, span := range attr.Spans(td) {
		span.SetStartTimestamp(move(span.StartTimestamp()))
		span.SetEndTimestamp(move(span.EndTimestamp()))
		for _, event := range span.Events().All() {
			event.SetTimestamp(move(event.Timestamp()))
		}
	}
}

// Sender posts batches over OTLP/HTTP.
type Sender struct {
	// URL includes the path, usually /v1/traces.
	URL   string
	Token string
	HTTP  *http.Client
}

// Send posts one batch, and tries again a few times while the collector pushes back.
func (s Sender) Send(ctx context.Context, td ptrace.Traces) error {
	const attempts = 6
	if _, err := outbound.ParseURL(s.URL); err != nil {
		return fmt.Errorf("the collector's address %w", err)
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		status, err := s.post(ctx, body)
		if attempt == attempts || (status != http.StatusServiceUnavailable && status != http.StatusTooManyRequests) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(attempt) * time.Second):
		}
	}
}

func (s Sender) post(ctx context.Context, body []byte) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	response, err := s.HTTP.Do(request)
	if err != nil {
		return 0, fmt.Errorf("cannot reach the collector at %s; is gputoll running there? %w", outbound.Shown(s.URL), outbound.Cause(err))
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return response.StatusCode, err
	}
	return response.StatusCode, fmt.Errorf("%s answered %s", outbound.Shown(s.URL), response.Status)
}
