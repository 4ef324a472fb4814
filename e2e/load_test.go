package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// post returns nil if the spans were acknowledged.
func (s *stack) post(ctx context.Context, spans ...spantest.Span) error {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(spantest.Traces(spans...))
	if err != nil {
		return err
	}
	return crashPost(ctx, "http://"+s.otlpHTTP+"/v1/traces", "application/x-protobuf", body)
}

func crashPost(ctx context.Context, url, contentType string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return errors.New(response.Status)
	}
	return nil
}

// crashRequest makes a fifth of the requests slow and another fifth failed.
func crashRequest(n uint64) (r request, kept bool) {
	if n%5 == 0 {
		return newRequest(n, "a", 120*time.Second), true
	}
	r = newRequest(n, "a", time.Second)
	if n%5 == 1 {
		r.call = r.call.Failed()
	}
	return r, n%5 == 1
}

// delivery is one OTLP request.
type delivery struct {
	to    *stack
	spans []spantest.Span
}

// startLoad sends requests as route divides them, each part until it is acknowledged.
// The function that it returns ends that and says how many requests there were.
func startLoad(t *testing.T, route func(request) []delivery) (finish func() uint64) {
	t.Helper()
	var last atomic.Uint64
	var stopped atomic.Bool
	var senders sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for range 2 {
		senders.Go(func() {
			pace := time.NewTicker(10 * time.Millisecond)
			defer pace.Stop()
			for ; !stopped.Load() && ctx.Err() == nil; <-pace.C {
				r, _ := crashRequest(last.Add(1))
				for _, part := range route(r) {
					for part.to.post(ctx, part.spans...) != nil && ctx.Err() == nil {
						<-pace.C
					}
				}
			}
		})
	}
	return func() uint64 {
		defer cancel()
		defer time.AfterFunc(patience, cancel).Stop()
		stopped.Store(true)
		senders.Wait()
		require.NoError(t, ctx.Err(), "a request was never acknowledged")
		return last.Load()
	}
}

// assertLoadArrived checks that the ledger is exact, and that Langfuse has every slow or failed trace and no other.
// It returns the spans in Langfuse by id, without repeats.
func (s *stack) assertLoadArrived(t *testing.T, requests uint64) map[string]langfusetest.Observation {
	t.Helper()
	spans, arrivals, repeats, kept := make(map[string]langfusetest.Observation), make(map[[2]string]int), 0, 0
	for _, o := range s.langfuse.Observations() {
		key := [2]string{o.TraceID, o.ID}
		if arrivals[key]++; arrivals[key] == 2 {
			repeats++
		}
		spans[o.ID] = o
	}
	var missing []string
	for n := uint64(1); n <= requests; n++ {
		r, keep := crashRequest(n)
		if !keep {
			continue
		}
		kept++
		for _, span := range []spantest.Span{r.auth, r.call, r.engine} {
			if arrivals[[2]string{spantest.TraceID(n).String(), spantest.SpanID(span.ID).String()}] == 0 {
				missing = append(missing, fmt.Sprintf("%s of request %d", span.Name, n))
			}
		}
	}
	t.Logf("%d requests, %d slow or failed, %d spans delivered, %d of them more than once, %d missing", requests, kept, len(arrivals), repeats, len(missing))
	assert.Empty(t, missing)
	assert.Equal(t, 3*kept, len(arrivals), "only slow and failed traces are kept") //nolint:testifylint // Len would print them all
	s.assertLedgerIsExact(t, requests)
	return spans
}

func (s *stack) assertLedgerIsExact(t *testing.T, requests uint64) {
	t.Helper()
	rows := s.usage(t, "team")
	require.Len(t, rows, 1, "an engine span without its call has no team")
	row := rows[0]
	assert.EqualValues(t, requests, row.Requests)
	assert.EqualValues(t, 1000*requests, row.InputTokens)
	assert.EqualValues(t, 500*requests, row.OutputTokens)
	assert.Equal(t, decimal.New(7*int64(requests), -4).String(), row.Cost.String())
}
