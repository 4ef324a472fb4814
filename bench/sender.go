package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/sync/errgroup"
)

const (
	// senders is the number of exports in flight.
	senders = 4
	// scheduleDelay is the default of the SDK's batch processor.
	scheduleDelay = 5 * time.Second
)

// traffic is a load's requests, and the exports in which their spans arrive.
type traffic struct {
	templates map[scenario]*template
	requests  []*request
	exports   []export
	// slow is the duration past which a call is kept.
	slow time.Duration
}

// export is one batch of one proxy worker or replica.
type export struct {
	at    time.Duration
	spans []endedSpan
}

type endedSpan struct {
	*spanTemplate
	request *request
	end     time.Duration
}

func newTraffic(l load, duration, wait, slow time.Duration) (*traffic, error) {
	templates, err := recordedTemplates()
	if err != nil {
		return nil, err
	}
	t := &traffic{templates: templates, requests: l.simulate(duration, wait), slow: slow}
	sources := make([][]endedSpan, l.gateways()+l.replicas())
	for _, r := range t.requests {
		for _, s := range templates[r.scenario].spans {
			source := r.gateway
			if s.isEngine {
				source = l.gateways() + r.Replica
			}
			sources[source] = append(sources[source], endedSpan{s, r, s.at(s.span.EndTimestamp(), r)})
		}
	}
	for i, spans := range sources {
		const spread = 0.618 // of the delay, so that no two timers are in step
		t.exports = append(t.exports, batches(spans, l.batch, seconds(float64(i)*spread*scheduleDelay.Seconds())%scheduleDelay)...)
	}
	slices.SortStableFunc(t.exports, func(a, b export) int { return cmp.Compare(a.at, b.at) })
	return t, nil
}

// batches acts as the SDK does: it exports ended spans when they fill a batch, or when the timer runs out.
func batches(spans []endedSpan, size int, timer time.Duration) (exports []export) {
	slices.SortStableFunc(spans, func(a, b endedSpan) int { return cmp.Compare(a.end, b.end) })
	for ; len(spans) > 0; timer += scheduleDelay {
		count := 0
		for count < min(size, len(spans)) && spans[count].end <= timer {
			count++
		}
		if count == size {
			timer = max(0, spans[count-1].end)
		}
		if count > 0 {
			exports, spans = append(exports, export{timer, spans[:count]}), spans[count:]
		}
	}
	return exports
}

func replicaName(replica int) string { return "vllm-" + strconv.Itoa(replica) }

func (e export) encode(began time.Time) ([]byte, error) {
	td, first := ptrace.NewTraces(), e.spans[0]
	rs := td.ResourceSpans().AppendEmpty()
	if first.resource.CopyTo(rs.Resource()); first.isEngine {
		rs.Resource().Attributes().PutStr("service.instance.id", replicaName(first.request.Replica))
	}
	ss := rs.ScopeSpans().AppendEmpty()
	ss.Scope().SetName(first.scope)
	for _, s := range e.spans {
		s.fill(ss.Spans().AppendEmpty(), s.request, began)
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(td)
}

// sent is how the receiver kept up.
type sent struct {
	// refused counts the answers that asked for a retry.
	refused int64
	// behind is the longest that an export started after its time.
	behind time.Duration
}

// send plays the exports at their times, and fails unless all are accepted in the end.
func (t *traffic) send(ctx context.Context, url string) (result sent, err error) {
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	defer client.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(senders)
	var refused atomic.Int64
	began := time.Now()
	for _, e := range t.exports {
		if ctx.Err() != nil {
			break
		}
		time.Sleep(time.Until(began.Add(e.at)))
		group.Go(func() error {
			body, err := e.encode(began)
			if err != nil {
				return err
			}
			return post(ctx, client, url, body, &refused)
		})
		result.behind = max(result.behind, time.Since(began.Add(e.at)))
	}
	err = group.Wait()
	result.refused = refused.Load()
	return result, err
}

func post(ctx context.Context, client *http.Client, url string, body []byte, refused *atomic.Int64) error {
	const attempts = 6
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || response.StatusCode == http.StatusOK {
			return err
		}
		if attempt == attempts || (response.StatusCode != http.StatusServiceUnavailable && response.StatusCode != http.StatusTooManyRequests) {
			return fmt.Errorf("an export got %s: %q", response.Status, answer)
		}
		refused.Add(1)
		time.Sleep(time.Second)
	}
}
