package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/recordings"
)

// load is a kind of traffic.
type load struct {
	name string
	// rate is in requests per second, and batch in requests per export.
	rate, batch int
	// promptBytes replaces the recorded prompt unless it is 0.
	promptBytes int
	content     string
}

// A chat batch has the SDK's 512 spans.
var loads = []load{
	{name: "chat", rate: 1000, batch: 64, content: "drop"},
	{name: "agents", rate: 50, batch: 5, promptBytes: 270_000, content: "keep"},
}

// call is the recorded request that all traffic is made of.
type call struct {
	traces ptrace.Traces
	truth  recordings.Request
	root   ptrace.Span
}

func recordedCall(promptBytes int) (*call, error) {
	recording, err := recordings.Load(recordings.OTel)
	if err != nil {
		return nil, err
	}
	truth := recording.Truth[slices.IndexFunc(recording.Truth, func(r recordings.Request) bool { return r.Scenario == "plain" })]
	for _, batch := range recording.Batches {
		for _, root := range attr.Spans(batch.Traces) {
			if attr.Str(root.Attributes(), attr.ResponseID) != truth.ResponseID {
				continue
			}
			attr.RemoveSpans(batch.Traces, func(span ptrace.Span) bool { return span.TraceID() != root.TraceID() })
			if promptBytes > 0 {
				enlargePrompt(batch.Traces, prose(promptBytes))
			}
			return &call{batch.Traces, truth, root}, nil
		}
	}
	return nil, errors.New("the recording has no plain call")
}

func enlargePrompt(td ptrace.Traces, prompt string) {
	for _, span := range attr.Spans(td) {
		for key, value := range span.Attributes().All() {
			if key == "gen_ai.input.messages" || key == "llm.hosted_vllm.messages" {
				value.SetStr(strings.Replace(value.Str(), "PROMPT-CANARY", prompt, 1))
			}
		}
	}
}

// prose is made-up words with the frequencies of a language, so that it compresses like text.
func prose(size int) string {
	const letters = "eeeeetttaaaooiinnsshhrrdlcumwfgypbvk"
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same text in every run
	words := make([]string, 5000)
	for i := range words {
		for range 2 + random.IntN(7) {
			words[i] += string(letters[random.IntN(len(letters))])
		}
	}
	var text strings.Builder
	for zipf := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1)); text.Len() < size; {
		text.WriteString(words[zipf.Uint64()] + " ")
	}
	return text.String()
}

// template is an encoded batch, with the places that differ from request to request.
type template struct {
	body     []byte
	requests []places
}

// places are the offsets of one request's 8 bytes of id, its 12 hex digits of id, and its times.
type places struct {
	ids, hexIDs, times []int
}

// template encodes the chosen spans, batch times over, as if the call had started at time 0 and taken longer by stretch.
func (c *call) template(batch int, stretch time.Duration, chosen func(ptrace.Span) bool) (*template, error) {
	td := ptrace.NewTraces()
	c.traces.CopyTo(td)
	attr.RemoveSpans(td, func(span ptrace.Span) bool { return !chosen(span) })
	trace := c.root.TraceID()
	ids, times := map[string]bool{string(trace[:8]): true, string(trace[8:]): true}, map[string]bool{}
	for _, span := range attr.Spans(td) {
		own, parent := span.SpanID(), span.ParentSpanID()
		if ids[string(own[:])] = true; !parent.IsEmpty() {
			ids[string(parent[:])] = true
		}
		span.SetStartTimestamp(c.stretched(span.StartTimestamp(), stretch))
		span.SetEndTimestamp(c.stretched(span.EndTimestamp(), stretch))
		for _, at := range []pcommon.Timestamp{span.StartTimestamp(), span.EndTimestamp()} {
			times[string(binary.LittleEndian.AppendUint64(nil, uint64(at)))] = true
		}
	}
	spans := td.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	for i := range spans.Len() * (batch - 1) {
		spans.At(i).CopyTo(spans.AppendEmpty())
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		return nil, err
	}
	t := &template{body, make([]places, batch)}
	find := func(texts map[string]bool, note func(*places, int)) {
		for text := range texts {
			found := offsets(body, text)
			for i, at := range found {
				note(&t.requests[i*batch/len(found)], at)
			}
		}
	}
	last12 := func(id string) string { return id[len(id)-12:] }
	find(ids, func(p *places, at int) { p.ids = append(p.ids, at) })
	find(times, func(p *places, at int) { p.times = append(p.times, at) })
	find(map[string]bool{last12(c.truth.ResponseID): true, last12(c.truth.CallID): true}, func(p *places, at int) { p.hexIDs = append(p.hexIDs, at) })
	return t, nil
}

// early reports whether the time lies before the model's answer.
func (c *call) early(at pcommon.Timestamp) bool {
	return at < c.root.StartTimestamp()+(c.root.EndTimestamp()-c.root.StartTimestamp())/2
}

func (c *call) stretched(at pcommon.Timestamp, stretch time.Duration) pcommon.Timestamp {
	if c.early(at) {
		return at
	}
	return pcommon.NewTimestampFromTime(at.AsTime().Add(stretch))
}

func offsets(body []byte, text string) (found []int) {
	for at := 0; ; at += len(text) {
		next := bytes.Index(body[at:], []byte(text))
		if next < 0 {
			return found
		}
		at += next
		found = append(found, at)
	}
}

// fill writes the batch that begins with request number first. shift says how far each request moves in time.
func (t *template) fill(body []byte, first int, shift func(request int) time.Duration) []byte {
	body = append(body[:0], t.body...)
	for i, p := range t.requests {
		salt := rand.NewPCG(uint64(first+i), 1).Uint64()
		for _, at := range p.ids {
			binary.LittleEndian.PutUint64(body[at:], binary.LittleEndian.Uint64(body[at:])^salt)
		}
		for _, at := range p.hexIDs {
			hex.Encode(body[at:], binary.LittleEndian.AppendUint64(nil, salt)[:6])
		}
		for _, at := range p.times {
			binary.LittleEndian.PutUint64(body[at:], binary.LittleEndian.Uint64(body[at:])+uint64(shift(first+i)))
		}
	}
	return body
}
