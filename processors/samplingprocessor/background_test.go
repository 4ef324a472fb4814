package samplingprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestBackground(t *testing.T) {
	poll := spantest.Span{Trace: 1, ID: 1, Resource: attrs{attr.ServiceName: "litellm"}}.With(attrs{attr.SpanRole: string(attr.RoleGateway)})
	server, step := poll, poll.Under(1)
	server.Kind, step.ID = ptrace.SpanKindServer, 2
	framework := server.Without(attr.SpanRole)
	framework.Scope = "opentelemetry.instrumentation.fastapi"
	application := framework
	application.Resource = attrs{attr.ServiceName: "shop"}
	for name, test := range map[string]struct {
		spans    []spantest.Span
		decision string
	}{
		"poll":                 {[]spantest.Span{poll, step}, "background"},
		"other route":          {[]spantest.Span{framework, step}, "background"},
		"start-up":             {[]spantest.Span{step.Without(attr.SpanRole).With(attrs{attr.Dialect: "vllm"})}, "background"},
		"failed poll":          {[]spantest.Span{poll, step.Failed()}, "failed"},
		"refused":              {[]spantest.Span{server.With(attrs{"http.response.status_code": 429})}, "failed"},
		"early part of a call": {[]spantest.Span{step}, "baseline"},
		"call is late":         {[]spantest.Span{server, step.With(attrs{"service": "router"})}, "baseline"},
		"late root":            {[]spantest.Span{server.With(attrs{attr.TraceContinued: true})}, "baseline"},
		"application":          {[]spantest.Span{application, step}, "baseline"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, withBaseline(1))
			assert.Equal(t, test.decision == "background", len(r.kept(test.spans...)) == 0)
			assert.EqualValues(t, len(test.spans), r.Metric("llm_tail_sampling_spans", test.decision))
		})
	}
}
