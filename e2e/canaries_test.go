package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
)

var (
	// gatewayLabels are the names, of attributes and of keys inside them, that docs/security.md says survive.
	gatewayLabels = regexp.MustCompile(`(^|[._-])(id|alias|hash|user|tags|trace_name|model|model_name|model_group|provider|api_base|` +
		`call_type|finish_reasons|environment|release|version|guardrail_name|guardrail_mode)$|` +
		`^((error|exception)\.type|.*error\.code|service|gen_ai\.system|llm\.request\.type|server\.(address|port)|http\.route|http\.request\.method|db\.system\.name|` +
		`(gen_ai\.(operation|provider|tool)|langfuse\.(trace|observation\.(model|prompt)))\.name|litellm\.guardrail\.(name|status))$`)
	// applicationText is the free text among the attributes of any other span.
	applicationText = regexp.MustCompile(`^langfuse\..*(input|output|status_message)$|^(error|exception)\.(message|stacktrace)$`)
	// quoted is a string in JSON or in a Python repr, with the colon that makes it a key.
	quoted = regexp.MustCompile(`('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(:?)`)
	// planted is in lower case, as addresses are stored.
	planted = regexp.MustCompile(`zqx(\d+)xqz`)

	secretForms = []string{"sk-%s0123456789abcdef", "https://app:%s@host/", "https://host/?a=1&api_key=%s", "/v1?sig=%s"}
	textForms   = []string{"%s", "Arguments: %s", "Original Response: %s", "Received chunk: %s", "timeout %s", "ValueError: %s"}
)

// planter puts canaries in spans. Free text gets words or a secret, and a label only a secret.
type planter struct {
	*rand.Rand
	places  []string
	numbers map[string]int
}

func newPlanter(seed uint64) *planter {
	return &planter{Rand: rand.New(rand.NewPCG(seed, 0)), numbers: map[string]int{}}
}

func (p *planter) canary(place string, forms []string) string {
	form := forms[p.IntN(len(forms))]
	if place += " as " + form; p.numbers[place] == 0 {
		p.places = append(p.places, place)
		p.numbers[place] = len(p.places)
	}
	return fmt.Sprintf(form, fmt.Sprintf("zqx%dxqz", p.numbers[place]))
}

func (p *planter) inText(place, text string, isLabel bool) string {
	if isLabel {
		if p.IntN(4) > 0 { // most stay as they are, so that spans still join
			return text
		}
		return text + " " + p.canary(place, secretForms)
	}
	words := strings.Split(text, " ")
	return strings.Join(slices.Insert(words, p.IntN(len(words)+1), p.canary(place, textForms), p.canary(place, secretForms)), " ")
}

func (p *planter) inValue(key string, value pcommon.Value, isLabel func(string) bool) {
	switch text := value.Str(); {
	case value.Type() == pcommon.ValueTypeSlice:
		for _, item := range value.Slice().All() {
			p.inValue(key, item, isLabel)
		}
	case value.Type() == pcommon.ValueTypeMap:
		p.inMap(value.Map(), isLabel)
	case value.Type() != pcommon.ValueTypeStr:
	case strings.IndexAny(text, "{[") == 0 && quoted.MatchString(text):
		inner := key
		value.SetStr(quoted.ReplaceAllStringFunc(text, func(token string) string {
			if name, isKey := strings.CutSuffix(token, ":"); isKey {
				inner = name[1 : len(name)-1]
				return token
			}
			label := isLabel(key) || (!applicationText.MatchString(key) && isLabel(inner))
			return token[:1] + p.inText(key+"/"+inner, token[1:len(token)-1], label) + token[:1]
		}))
	default:
		value.SetStr(p.inText(key, text, isLabel(key)))
	}
}

// inMap also adds the places that no recording has.
func (p *planter) inMap(attrs pcommon.Map, isLabel func(string) bool) {
	for key, value := range attrs.All() {
		p.inValue(key, value, isLabel)
	}
	for _, key := range []string{"langfuse.experiment.item.expected_output", "langfuse.observation.status_message", "exception.stacktrace"} {
		attrs.PutStr(key, p.inText(key, "", false))
	}
	url := []string{"url.full", "http.url", "http.target", "db.url", "langfuse.trace.metadata.note"}[p.IntN(5)]
	attrs.PutStr(url, p.canary(url, secretForms))
	attrs.PutStr("url.query", p.canary("url.query", []string{"token=%s", "a=1&password=%s"}))
}

func (p *planter) plant(t *testing.T, td ptrace.Traces) {
	t.Helper()
	normalized := ptrace.NewTraces()
	td.CopyTo(normalized)
	known := spantest.Spans(spantest.Process(t, normalizeprocessor.NewFactory(), nil, normalized))
	ofApplication := func(key string) bool { return !applicationText.MatchString(key) }
	ofGateway := remembered(gatewayLabels.MatchString)
	for i, span := range spantest.Spans(td) {
		isLabel := ofApplication
		if attr.RoleOf(known[i]) != attr.RoleOther {
			isLabel = ofGateway
			span.Attributes().PutStr("gen_ai.request.seed", "")
			span.Attributes().PutStr(attr.TraceMetadata, `{"note": "", "nested": {"list": [""]}}`)
			for _, label := range []string{attr.Environment, "langfuse.observation.prompt.name"} {
				span.Attributes().PutStr(label, "x")
			}
			span.Attributes().PutStr("added.by.a.later.version", "")
		}
		span.SetName(p.inText("span name", span.Name(), true))
		span.Status().SetMessage(p.inText("status", span.Status().Message(), false))
		p.inMap(span.Attributes(), isLabel)
		p.inMap(span.Links().AppendEmpty().Attributes(), isLabel)
		exception := span.Events().AppendEmpty()
		exception.SetName("exception")
		exception.Attributes().PutStr("exception.message", "")
		for _, event := range span.Events().All() {
			p.inMap(event.Attributes(), isLabel)
		}
		choice := span.Events().AppendEmpty()
		choice.SetName("gen_ai.choice")
		choice.Attributes().PutStr("message", p.inText("gen_ai.choice", "", false))
	}
	for _, rs := range td.ResourceSpans().All() {
		p.inMap(rs.Resource().Attributes(), ofApplication)
		for _, ss := range rs.ScopeSpans().All() {
			ss.Scope().SetVersion(p.inText("scope version", ss.Scope().Version(), true))
			p.inMap(ss.Scope().Attributes(), ofApplication)
		}
	}
}

func remembered(test func(string) bool) func(string) bool {
	answers := map[string]bool{}
	return func(key string) bool {
		if _, known := answers[key]; !known {
			answers[key] = test(key)
		}
		return answers[key]
	}
}

// assertNone names the places whose canaries are in the data.
func (p *planter) assertNone(t *testing.T, data []byte, where string) {
	t.Helper()
	var leaks []string
	for _, match := range planted.FindAllSubmatch(data, -1) {
		n, _ := strconv.Atoi(string(match[1]))
		leaks = append(leaks, p.places[n-1])
	}
	slices.Sort(leaks)
	assert.Empty(t, slices.Compact(leaks), where)
}
