package redactprocessor

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
)

type attrs = spantest.Attrs

var (
	drop = &Config{Content: ContentDrop}
	keep = &Config{Content: ContentKeep}
)

func redactedRecording(t *testing.T, name string, config *Config) ptrace.Traces {
	td := spantest.Process(t, normalizeprocessor.NewFactory(), nil, spantest.Joined(spantest.Load(t, name)))
	return spantest.Process(t, NewFactory(), config, td)
}

func redacted(t *testing.T, config *Config, span spantest.Span) attrs {
	return spantest.Spans(spantest.Process(t, NewFactory(), config, spantest.Traces(span)))[0].Attributes().AsRaw()
}

func found(text string, marks []string) []string {
	return slices.DeleteFunc(slices.Clone(marks), func(mark string) bool { return !strings.Contains(text, mark) })
}

func spanText(t *testing.T, span ptrace.Span) string {
	td := spantest.Traces(spantest.Span{})
	span.CopyTo(spantest.Spans(td)[0])
	return spantest.JSON(t, td)
}

func TestDropLeavesNoCanary(t *testing.T) {
	for _, name := range recordings.Names() {
		text := spantest.JSON(t, redactedRecording(t, name, drop))
		assert.Empty(t, found(text, slices.Concat(recordings.Canaries, recordings.Secrets, []string{"case-", `"sk-`})), name)
	}
}

func TestTheOrganizationPassesInEveryRecording(t *testing.T) {
	for _, name := range recordings.Names() {
		organizations := make(map[string]bool)
		for _, span := range attr.Spans(redactedRecording(t, name, drop)) {
			if attr.RoleOf(span) == attr.RoleCall {
				organizations[attr.Str(span.Attributes(), attr.Organization)] = true
			}
		}
		delete(organizations, "") // some keys belong to none
		assert.Equal(t, map[string]bool{"org-acme": true}, organizations, name)
	}
}

func TestKeepLeavesOnlyASpansOwnContent(t *testing.T) {
	marker := regexp.MustCompile(`case-[0-9a-f]{8}`)
	for _, name := range recordings.Names() {
		td := redactedRecording(t, name, keep)
		text := spantest.JSON(t, td)
		assert.Empty(t, found(text, recordings.Secrets), name)
		if !strings.HasSuffix(name, "redacted") {
			assert.Contains(t, found(text, recordings.Canaries), "PROMPT-CANARY", name)
		}
		if name == recordings.OTel {
			assert.Equal(t, recordings.Canaries, found(text, recordings.Canaries))
		}
		for _, span := range attr.Spans(td) {
			prompts := marker.FindAllString(spanText(t, span), -1)
			assert.LessOrEqual(t, len(slices.Compact(prompts)), 1, "%s: requests quoted by %s", name, span.Name())
			if attr.RoleOf(span) == attr.RoleNote {
				assert.Empty(t, prompts, name)
			}
		}
	}
}

func TestContentByTeam(t *testing.T) {
	for _, config := range []*Config{
		{Content: ContentDrop, Teams: map[string]Content{"team-search": ContentKeep}},
		{Content: ContentKeep, Teams: map[string]Content{"team-support": ContentDrop}},
	} {
		withContent := make(map[string]bool)
		for _, span := range attr.Spans(redactedRecording(t, recordings.OTel, config)) {
			if len(found(spanText(t, span), recordings.Canaries)) > 0 {
				withContent[attr.Str(span.Attributes(), attr.Team)] = true
				assert.Equal(t, attr.RoleCall, attr.RoleOf(span), "a span without a team could be anyone's")
			}
		}
		assert.True(t, withContent["team-search"])
		assert.False(t, withContent["team-support"])
	}
}

func TestRecordedErrorsKeepTheirText(t *testing.T) {
	var messages strings.Builder
	for _, span := range attr.Spans(redactedRecording(t, recordings.OTel, drop)) {
		messages.WriteString(attr.Str(span.Attributes(), attr.ErrorType) + attr.Str(span.Attributes(), attr.ErrorMessage))
	}
	for _, text := range []string{"RateLimitError", "maximum context length", "Timeout"} {
		assert.Contains(t, messages.String(), text)
	}
}

func TestEventsLinksAndStatus(t *testing.T) {
	for _, base := range []spantest.Span{spantest.Call(1, 1, "a"), spantest.Engine(1, 1, "a"), {}} {
		for _, config := range []*Config{drop, keep} {
			base.Resource = attrs{"process.command_args": []any{"--api-key", "SECRET"}}
			td := spantest.Traces(base)
			span := spantest.Spans(td)[0]
			for name, a := range map[string]attrs{
				"gen_ai.user.message": {"content": "PROMPT", "api_key": "SECRET"},
				"exception":           {"exception.type": "Timeout", "exception.message": "took too long with sk-SECRET. Messages: PROMPT"},
			} {
				event := span.Events().AppendEmpty()
				event.SetName(name)
				require.NoError(t, event.Attributes().FromRaw(a))
			}
			span.Links().AppendEmpty().Attributes().PutStr("http.request.header.authorization", "SECRET")
			span.Status().SetMessage("refused: Bearer SECRET0123456789")
			text := spantest.JSON(t, spantest.Process(t, NewFactory(), config, td))
			assert.NotContains(t, text, "SECRET")
			assert.Equal(t, config == keep, strings.Contains(text, "PROMPT"))
			assert.Len(t, found(text, []string{"Timeout", "took too long", "refused"}), 3)
		}
	}
}

func TestOtherSpansLoseOnlyKnownContentAndSecrets(t *testing.T) {
	facts := attrs{
		"http.route": "/ask", "gen_ai.usage.input_tokens": int64(3), "task": "risk-assessment", "gen_ai.prompt.name": "greeting",
		"embedding.model_name": "e5", "reranker.model_name": "bge",
	}
	span := spantest.Span{}.With(facts).With(attrs{
		"input.value": "x", "gen_ai.prompt.0.content": "x", "llm.output_messages.0.message.content": "x", "traceloop.entity.input": "x",
		"llm.choices.0.completion.text": "x", "embedding.embeddings.0.embedding.text": "x", "reranker.query": "x",
		"http.request.header.x-api-key": "x", "db.password": "x",
	})
	assert.Equal(t, facts, redacted(t, drop, span))
}

func TestAllowAddsToTheListButAdmitsNoSecret(t *testing.T) {
	config := &Config{Content: ContentDrop, Allow: []string{"acme.*", "input.value"}}
	span := spantest.Span{}.With(attrs{attr.SpanRole: "call", "acme.zone": "eu", "acme.api_key": "x", "input.value": "x", "new.field": "x"})
	assert.Equal(t, attrs{attr.SpanRole: "call", "acme.zone": "eu"}, redacted(t, config, span))
}

func TestKeptMessagesLoseTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"Incorrect API key provided: hunter2hunter2":  "Incorrect API key provided: [redacted]",
		"Received API Key = sk-1234, Key Hash = ab":   "Received API Key = [redacted:88dc28d0f030c55e], Key Hash = ab",
		`{'api_key': 'abcdef123'}`:                    `{'api_key': '[redacted]'}`,
		"postgres://app:hunter2@db/x is down":         "postgres://app:[redacted]@db/x is down",
		"404 for https://h/v1?key=AIza&alt=sse":       "404 for https://h/v1?key=[redacted]&alt=sse",
		"the task-scheduler could not use sk-learn":   "the task-scheduler could not use sk-learn",
		"Authorization: Basic cGstbGY6c2stbGYtMTIz==": "Authorization: Basic [redacted]",
		strings.Repeat("é", maxMessage):               strings.Repeat("é", maxMessage/2) + "…",
	} {
		assert.Equal(t, want, scrubMessage(text, true))
	}
}

func TestWithoutContentAMessageKeepsOnlyWhatIsKnown(t *testing.T) {
	const timeout = "litellm.Timeout: Timeout Error: Hosted_vllmException - litellm.Timeout: Connection timed out. Timeout passed=0.5, time taken=0.501 seconds"
	for _, c := range [][2]string{
		{timeout, timeout},
		{"401: unknown key", "401: unknown key"},
		{"the patient has measles", "[redacted]"},
		{`Failed to parse tool call arguments for tool 'x'. Arguments: {"ill": 1}`, "Failed to parse tool call arguments [redacted]"},
		{"litellm.APIError: Unable to get json response - x, Original Response: MeaslesError: 404", "litellm.APIError: Unable to get json response [redacted]"},
		{"ValueError: Error parsing chunk: x,\nReceived chunk: status 4111111111111111", "ValueError: Error parsing chunk [redacted]"},
		{
			`OpenAIException - {"message":"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion)","code":400}`,
			`OpenAIException - [redacted] This model's maximum context length is 4096 tokens [redacted] you requested 5000 tokens (4000 in the messages, 1000 in the completion [redacted] code":400 [redacted]`,
		},
		{strings.Repeat("blocked ", 100), strings.Repeat("blocked ", maxPhrases) + "[redacted]"},
	} {
		assert.Equal(t, c[1], scrubMessage(c[0], false))
		assert.Equal(t, c[1], scrubMessage(c[1], false), "scrubbed twice")
	}
}

func TestLabelsLoseKeysWhateverTheContentSetting(t *testing.T) {
	const masked = "[redacted:88dc28d0f030c55e]"
	for _, config := range []*Config{drop, keep} {
		assert.Equal(t,
			attrs{attr.SpanRole: "call", attr.Team: "sk-telecom", attr.EndUser: masked, attr.Tags: []any{masked, "task-123"}, "gen_ai.request.top_p": "0.5"},
			redacted(t, config, spantest.Span{}.With(attrs{
				attr.SpanRole: "call", attr.Team: "sk-telecom", attr.EndUser: "sk-1234", attr.Tags: []any{"sk-1234", "task-123"},
				"gen_ai.request.top_p": "0.5", "gen_ai.request.seed": "a prompt",
			})))
	}
}

func TestApplicationsLoseTheSDKsContentAndTheSecretsOfURLs(t *testing.T) {
	assert.Equal(t, attrs{
		"url.full": "https://app:[redacted]@h/?page=2", "url.query": "key=[redacted]&page=2", "error": true,
		"langfuse.experiment.item.id": "7", "langfuse.observation.status_message": "TypeError: [redacted]",
	}, redacted(t, drop, spantest.Span{}.With(attrs{
		"url.full": "https://app:pw@h/?page=2", "url.query": "key=AIza&page=2", "error": true,
		"langfuse.experiment.item.id": "7", "langfuse.observation.status_message": "TypeError: an answer",
		"langfuse.experiment.item.expected_output": "x", "langfuse.experiment.item.metadata.context": "x",
	})))
}

func TestContentIsDropOrKeep(t *testing.T) {
	var content Content
	require.NoError(t, content.UnmarshalText([]byte("keep")))
	assert.Equal(t, ContentKeep, content)
	assert.ErrorContains(t, content.UnmarshalText([]byte("yes")), `"yes"`)
}
