package langfuseexporter

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/attr"
)

func TestRootShowsTheAnswerOfARetry(t *testing.T) {
	rows := observe(t,
		part(attr.RoleGateway, 1, 0, nil),
		call(2, 1).with(attrs{attr.CallRetried: true, inputMessages: "QUESTION"}),
		part(attr.RoleRaw, 3, 2, attrs{"llm.hosted_vllm.choices": "ANSWER"}))
	assert.Equal(t, []string{"QUESTION", "ANSWER", "WARNING"}, []string{rows[1].Input, rows[1].Output, rows[1].Level})
	assertAddsNothing(t, rows[1])
}

func TestMakeRootLeavesSpansWhoseParentIsOnlyLate(t *testing.T) {
	for name, test := range map[string]struct {
		spans []span
		root  bool
	}{
		"alone":               {[]span{call(2, 1)}, true},
		"beside inner spans":  {[]span{call(2, 1), part(attr.RoleGateway, 3, 1, nil)}, false},
		"continued":           {[]span{call(2, 1).with(attrs{attr.TraceContinued: true})}, false},
		"with an application": {[]span{call(2, 1), app(3, 9, nil)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := newLangfuse(t, mainKeys)
			config := quickConfig(server.URL)
			config.MakeRoot = true
			r := start(t, config)
			r.send(test.spans...)
			assert.Equal(t, test.root, r.requireDelivered(server, len(test.spans))[2].IsRoot())
		})
	}
}

func TestALateGenerationKeepsItsPromptAndAddsNothing(t *testing.T) {
	row := observe(t, app(1, 0, attrs{
		attr.UsageOwner: false, observationType: "generation", observationModel: "gpt-4o", observationInput: "hello", usageDetails: `{"input":1}`,
		"langfuse.observation.prompt.name": "greet", "langfuse.observation.prompt.version": 1,
	}))[1]
	assert.Equal(t, "greet", row.PromptName)
	assertAddsNothing(t, row)
}

func TestAnApplicationsFailedGenerationIsNotTokenized(t *testing.T) {
	row := observe(t, app(1, 0, attrs{attr.Level: "ERROR", observationModel: "gpt-4o", observationInput: "hello"}))[1]
	assert.False(t, row.Tokenized)
	assert.Zero(t, row.Usage["total"])
}
