package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/recordings"
)

// scenario names a request of the recording.
type scenario string

const (
	plain    scenario = "prefix-cache-warm"
	streamed scenario = "prefix-cache-warm-stream"
	retried  scenario = "retry-500"
	failed   scenario = "fail-500"
)

// template is the spans of a recorded request, with blanks for what differs from one request to the next.
type template struct {
	// spans end with the engine's, if there is one.
	spans []*spanTemplate
	// served and answered are the recorded start and end of the engine's work.
	served, answered pcommon.Timestamp
}

type spanTemplate struct {
	*template
	resource pcommon.Resource
	scope    string
	span     ptrace.Span
	isEngine bool
	// blanks has, by attribute, texts that alternate with the names of blanks.
	blanks map[string][]string
}

// blank stands on both sides of a blank's name.
const blank = "\x00"

var (
	tokenCounts  = regexp.MustCompile(`'(prompt|completion|total)_tokens': [1-9]\d*`)
	cachedTokens = regexp.MustCompile(`'prompt_tokens_details': (None|\{'cached_tokens': \d+\})|'cached_tokens': \d+`)
)

func recordedTemplates() (map[scenario]*template, error) {
	recording, err := recordings.Load(recordings.OTel)
	if err != nil {
		return nil, err
	}
	templates := make(map[scenario]*template)
	for _, name := range []scenario{plain, streamed, retried, failed} {
		i := slices.IndexFunc(recording.Truth, func(r recordings.Request) bool { return r.Scenario == string(name) })
		if i < 0 {
			return nil, fmt.Errorf("the recording has no request %s", name)
		}
		templates[name] = newTemplate(recording, recording.Truth[i])
	}
	return templates, nil
}

func newTemplate(recording *recordings.Recording, truth recordings.Request) *template {
	t := new(template)
	var all, engines []*spanTemplate
	var trace pcommon.TraceID
	for _, batch := range recording.Batches {
		for _, rs := range batch.Traces.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				for _, span := range ss.Spans().All() {
					s := &spanTemplate{template: t, resource: rs.Resource(), scope: ss.Scope().Name(), span: span}
					all = append(all, s)
					if id := attr.Str(span.Attributes(), attr.ResponseID); id != "" && (id == truth.ResponseID || id == truth.CallID) {
						trace = span.TraceID()
					} else if id := attr.Str(span.Attributes(), attr.EngineRequestID); id != "" && id == truth.ResponseID {
						s.isEngine, engines = true, append(engines, s)
					}
				}
			}
		}
	}
	t.spans = append(slices.DeleteFunc(all, func(s *spanTemplate) bool { return s.span.TraceID() != trace }), engines...)
	last := t.spans[len(t.spans)-1].span
	t.served, t.answered = last.StartTimestamp(), last.EndTimestamp()

	var pairs []string
	for _, literal := range [][2]string{
		{truth.ResponseID, "response"},
		{truth.CallID, "call"},
		{truth.KeyHash, "key"},
		{truth.KeyAlias, "key_alias"},
		{truth.User, "user"},
		{truth.Team, "team"},
		{truth.TeamAlias, "team_alias"},
		{"PROMPT-CANARY", "question"},
		{"COMPLETION-CANARY", "answer"},
	} {
		if literal[0] != "" {
			pairs = append(pairs, literal[0], blank+literal[1]+blank)
		}
	}
	literals := strings.NewReplacer(pairs...)
	for _, s := range t.spans {
		s.blanks = make(map[string][]string)
		for key, value := range s.span.Attributes().All() {
			text := tokenCounts.ReplaceAllString(literals.Replace(value.Str()), "'${1}_tokens': "+blank+"${1}"+blank)
			text = cachedTokens.ReplaceAllStringFunc(text, func(found string) string {
				cached := "'cached_tokens': " + blank + "cached" + blank
				if strings.HasPrefix(found, "'cached") {
					return cached
				}
				return "'prompt_tokens_details': {" + cached + "}"
			})
			if strings.Contains(text, blank) {
				s.blanks[key] = strings.Split(text, blank)
			}
		}
	}
	return t
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// at moves a recorded time to the request's, counted from the load's start.
func (s *spanTemplate) at(recorded pcommon.Timestamp, r *request) time.Duration {
	if recorded >= s.served+(s.answered-s.served)/2 {
		return r.wait + seconds(r.End) + time.Duration(recorded) - time.Duration(s.answered)
	}
	at := seconds(r.Arrival) + time.Duration(recorded) - time.Duration(s.served)
	if recorded >= s.served {
		at += r.wait
	}
	return at
}

// The purposes of request.random.
const (
	gatewayTrace = iota
	engineTrace
	responseID
	callID
)

func (s *spanTemplate) fill(span ptrace.Span, r *request, began time.Time) {
	s.span.CopyTo(span)
	id := func(recorded pcommon.SpanID) pcommon.SpanID { return r.spanID(binary.BigEndian.Uint64(recorded[:])) }
	at := func(recorded pcommon.Timestamp) pcommon.Timestamp {
		return pcommon.NewTimestampFromTime(began.Add(s.at(recorded, r)))
	}
	if span.SetTraceID(r.traceID(gatewayTrace)); s.isEngine {
		span.SetTraceID(r.traceID(engineTrace))
	}
	if span.SetSpanID(id(span.SpanID())); !span.ParentSpanID().IsEmpty() {
		span.SetParentSpanID(id(span.ParentSpanID()))
	}
	span.SetStartTimestamp(at(span.StartTimestamp()))
	span.SetEndTimestamp(at(span.EndTimestamp()))
	for _, event := range span.Events().All() {
		event.SetTimestamp(at(event.Timestamp()))
	}
	for key, value := range span.Attributes().All() {
		if key == attr.ResponseID && r.noID {
			value.SetStr(r.text("call", false)) // as LiteLLM does where the provider gave no id
		} else if parts := s.blanks[key]; parts != nil {
			parts = slices.Clone(parts)
			for i := 1; i < len(parts); i += 2 {
				parts[i] = r.text(parts[i], s.isEngine || !r.noID)
			}
			value.SetStr(strings.Join(parts, ""))
		} else if strings.HasPrefix(key, "gen_ai.") {
			r.setNumber(key, value)
		}
	}
}

func teamID(team int) string { return "team-" + strconv.Itoa(team) }

func (r *request) text(name string, withID bool) string {
	const bytesPerToken = 4
	switch name {
	case "response":
		if !withID {
			return ""
		}
		return "chatcmpl-" + r.traceID(responseID).String()
	case "call":
		id := r.traceID(callID).String()
		return id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:]
	case "key":
		return strings.Repeat(fmt.Sprintf("%016x", rand.NewPCG(uint64(r.key), 0).Uint64()), 4)
	case "team":
		return teamID(r.team())
	case "team_alias":
		return "Team " + strconv.Itoa(r.team())
	case "question":
		return r.excerpt(bytesPerToken * r.Input)
	case "answer":
		return r.excerpt(bytesPerToken * r.Output)
	case "prompt":
		return strconv.Itoa(r.Input)
	case "cached":
		return strconv.Itoa(r.Cached)
	case "completion":
		return strconv.Itoa(r.Output)
	case "total":
		return strconv.Itoa(r.Input + r.Output)
	}
	return name + "-" + strconv.Itoa(r.key)
}

func (r *request) setNumber(key string, value pcommon.Value) {
	switch key {
	case "gen_ai.usage.prompt_tokens", "gen_ai.usage.input_tokens":
		value.SetInt(int64(r.Input))
	case "gen_ai.usage.completion_tokens", "gen_ai.usage.output_tokens":
		value.SetInt(int64(r.Output))
	case "gen_ai.usage.total_tokens":
		value.SetInt(int64(r.Input + r.Output))
	case "gen_ai.latency.e2e":
		value.SetDouble(r.End - r.Arrival)
	case "gen_ai.latency.time_in_queue":
		value.SetDouble(r.Scheduled - r.Arrival)
	case "gen_ai.latency.time_to_first_token":
		value.SetDouble(r.FirstToken - r.Arrival)
	case "gen_ai.latency.time_in_model_prefill":
		value.SetDouble(r.FirstToken - r.Scheduled)
	case "gen_ai.latency.time_in_model_decode":
		value.SetDouble(r.End - r.FirstToken)
	case "gen_ai.latency.time_in_model_inference":
		value.SetDouble(r.End - r.Scheduled)
	}
}

func (r *request) excerpt(length int) string {
	from := int(r.random(uint64(length)) % uint64(len(prose)-length))
	return prose[from : from+length]
}

// prose is made-up words with the frequencies of a language, so that it compresses like text.
var prose = func() string {
	const letters, size = "eeeeetttaaaooiinnsshhrrdlcumwfgypbvk", 8 << 20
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
}()
