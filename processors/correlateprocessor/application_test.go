package correlateprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var appRoot = spantest.Span{Trace: 1, ID: 5, End: time.Minute}

func TestATraceWithoutACallLeavesAGraceAfterItsRoot(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(appRoot.Child(6, attr.RoleOther), appRoot.Child(7, attr.RoleOther).Under(99))
		r.wait(5 * time.Minute)
		assert.Empty(t, r.exported)
		r.settle(appRoot)
		assert.Len(t, r.exported, 3)
		r.settle(appRoot.Child(8, attr.RoleOther))
		assert.Len(t, r.exported, 4, "a late span does not wait for a root that has left")

		marked := spantest.Span{Trace: 2, ID: 9, Parent: 99}.With(spantest.Attrs{attr.AppRoot: true})
		r.settle(marked, spantest.Span{Trace: 3, ID: 10}.With(spantest.Attrs{attr.SpanRole: string(attr.RoleGateway)}))
		assert.Len(t, r.exported, 6)
	})
}

func TestARootWaitsForTheRequestInItsTrace(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(appRoot, call.Child(11, attr.RoleGateway))
		r.wait(2 * time.Minute)
		assert.Empty(t, r.exported)
		r.settle(call.Under(appRoot.ID))
		assert.Len(t, r.exported, 3)
	})
}

func TestAnApplicationsGenerationWaitsForItsOwnCall(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Send(call.Under(appRoot.ID))
		r.wait(10 * time.Second)
		r.settle(appRoot.Child(6, attr.RoleOther), spantest.Call(1, 11, "chatcmpl-b").Under(6).Later(time.Minute))
		assert.Equal(t, r.leftAt[spantest.SpanID(11)], r.leftAt[spantest.SpanID(6)])
		assert.Equal(t, false, r.attrs(6)[attr.UsageOwner])
	})
}

func TestALateEngineSpanTakesItsCallsEnvironmentAfterARestart(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		deployed := call
		deployed.Resource = spantest.Attrs{"deployment.environment": "production"}
		r.settle(deployed)
		r.restart()
		r.settle(engine, engine.Child(21, attr.RoleOther).With(spantest.Attrs{attr.Dialect: "sglang"}))
		assert.Equal(t, "production", r.attrs(engine.ID)[attr.Deployment])
		assert.Equal(t, "production", r.attrs(21)[attr.Deployment])
	})
}
