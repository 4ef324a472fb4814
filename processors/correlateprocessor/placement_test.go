package correlateprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var secondReport = spantest.Call(3, 30, "chatcmpl-a").With(spantest.Attrs{attr.Dialect: string(sighting.SourceLangfuseOTel), attr.Session: "s-1"})

func TestTwoReportsBecomeOne(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(secondReport, secondReport.Child(31, attr.RoleRaw), secondReport.Child(32, attr.RoleGateway), call, engine)
		assert.Equal(t, "s-1", r.attrs(call.ID)[attr.Session])
		assert.EqualValues(t, 2, r.outcome(outcomeMerged))
		r.assertUnder(32, call)
		r.assertUsage(1, 1000, 500)
	})
}

func TestTheReportThatLeftFirstStays(t *testing.T) {
	for _, reports := range [][2]spantest.Span{{call, secondReport}, {secondReport, call}} {
		withRig(t, func(t *testing.T, r *rig) {
			r.settle(reports[0])
			r.settle(reports[1], reports[1].Child(40, attr.RoleGateway), engine)
			r.settle(reports[1].Child(41, attr.RoleNote))
			assert.Len(t, r.exported, 3)
			assert.Zero(t, r.held())
			for _, id := range []uint64{40, engine.ID} {
				r.assertUnder(id, reports[0])
			}
			r.assertUsage(1, 1000, 500)
		})
	}
}

func TestRetryThatSucceedsLongAfterItsRootFailed(t *testing.T) {
	root := spantest.FailedCall(1, 10)
	answer := spantest.Attrs{attr.ResponseID: "chatcmpl-a", attr.Model: "acme/fallback"}
	for _, role := range []attr.Role{attr.RoleRaw, attr.RoleNote} {
		for _, restart := range []bool{false, true} {
			withRig(t, func(t *testing.T, r *rig) {
				r.Send(root)
				r.wait(120 * time.Second)
				if restart {
					r.restart()
				}
				r.Send(engine.During(2*time.Second, 120*time.Second))
				r.wait(7 * time.Second)
				r.settle(root.Child(11, role).During(time.Second, 120*time.Second).With(answer))
				assert.Len(t, r.exported, 3)
				r.assertUnder(engine.ID, root)
				r.assertUsage(1, 1000, 500)
				assert.Subset(t, r.attrs(engine.ID), spantest.Attrs{attr.Team: "search", attr.CallRetried: true, attr.CallStatus: "ok"})
			}, sampled)
		}
	}
}

func TestQuickCallDoesNotTakeTheSpansOfASlowNeighbour(t *testing.T) {
	const client = 5
	quick, slow := call.Under(client), spantest.Call(1, 11, "chatcmpl-b").Under(client).During(time.Millisecond, 2*time.Minute)
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(quick, quick.Child(12, attr.RoleGateway), slow.Child(13, attr.RoleGateway), engine)
		assert.Len(t, r.exported, 3)
		r.wait(2 * time.Minute)
		r.settle(slow, spantest.Engine(3, 30, "chatcmpl-b").During(time.Second, 2*time.Minute))
		assert.Equal(t, r.leftAt[spantest.SpanID(slow.ID)], r.leftAt[spantest.SpanID(13)])
		r.assertUnder(30, slow)
		r.assertUsage(2, 2000, 1000)
	})
}

func TestNoteBesideItsCallLeavesWithIt(t *testing.T) {
	server := serverSpan(spantest.Span{Trace: 1, ID: 5, End: time.Second})
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(server, call.Under(server.ID), server.Child(11, attr.RoleNote))
		assert.Len(t, r.exported, 3)
		r.settle(server.Child(12, attr.RoleNote))
		assert.Len(t, r.exported, 4)
	})
}

func TestSpansWithoutACall(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		refused := serverSpan(spantest.Span{Trace: 3, ID: 30}).Failed()
		r.settle(engine, refused, refused.Child(31, attr.RoleGateway), spantest.Span{Trace: 4, ID: 40, Parent: 41})
		assert.Len(t, r.exported, 3, "only the application's span may still get a call")
		assert.Equal(t, "alone", r.attrs(engine.ID)[attr.MatchRule])
		r.assertUsage(1, 1000, 500)
		r.wait(r.config.MaxCallDuration)
		assert.Empty(t, r.attrs(40))
	})
}

func TestClientSpanAroundACallDoesNotCountAgain(t *testing.T) {
	client := spantest.Span{Trace: 1, ID: 5, End: time.Second}.Tokens(1000, 500)
	server := serverSpan(client.Child(6, attr.RoleGateway))
	for name, spans := range map[string][]spantest.Span{
		"directly":                    {call.Under(client.ID)},
		"through the gateway's span":  {server, call.Under(server.ID)},
		"through an HTTP client span": {client.Child(7, attr.RoleOther), call.Under(7)},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.settle(append(spans, client, client.Child(8, attr.RoleOther).Tokens(1, 1))...)
				assert.Equal(t, false, r.attrs(client.ID)[attr.UsageOwner])
				assert.NotContains(t, r.attrs(8), attr.UsageOwner, "a call that bypassed the gateway keeps its usage")
			})
		})
	}
}

func TestChoicesThatEndFarApartCountOnce(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.Send(spantest.Engine(2, 20, "0_chatcmpl-a").Tokens(1000, 10))
		r.wait(time.Minute)
		r.settle(call.During(0, time.Minute).Tokens(1000, 510), spantest.Engine(3, 30, "1_chatcmpl-a").During(0, time.Minute))
		r.assertUsage(2, 2000, 510)
	})
}

func TestCacheHitLongAfterTheAnswerHasNoUsage(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.settle(call, engine)
		r.wait(10 * time.Minute)
		r.settle(spantest.Call(3, 30, "chatcmpl-a").During(0, 5*time.Millisecond).Later(10 * time.Minute))
		assert.Equal(t, "cache_hit", r.attrs(30)[attr.CallStatus])
		r.assertUsage(2, 1000, 500)
	})
}
