package alert_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
)

func TestEachFlagAlertsUntilItsCallsLeaveTheWindow(t *testing.T) {
	withRig(t, options{}, func(r *rig) {
		r.calls(2, func(call *sighting.Sighting) { call.Truncated, call.Caller = true, sighting.Caller{} })
		r.calls(1, func(call *sighting.Sighting) { call.Work = calltype.Unknown })
		pass(time.Minute)
		cut := r.expect("RequestsFlagged attributes_dropped", "RequestsFlagged unknown_call_type")[0]
		require.Contains(r.t, cut.Summary, "2 calls in the last 10m lost span attributes")
		require.Contains(r.t, cut.Fix, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096")
		pass(window)
		r.expect()
	})
}

func TestOnlyALossThatNothingMakesUpForAlerts(t *testing.T) {
	keyed := sighting.Caller{Key: "hash"}
	type spans = []*sighting.Sighting
	raw := func(call *sighting.Sighting) spans {
		child := ledgertest.Engine(call)
		child.Role, child.Source, child.Trace, child.Parent, child.Caller = attr.RoleRaw, call.Source, call.Trace, call.Span, keyed
		return spans{child}
	}
	for name, c := range map[string]struct {
		change func(call *sighting.Sighting) spans
		alerts bool
	}{
		"no caller":              {func(*sighting.Sighting) spans { return nil }, true},
		"a team without its key": {func(call *sighting.Sighting) spans { call.Caller.Team = "a"; return nil }, false},
		"a key without a team":   {func(call *sighting.Sighting) spans { call.Caller, call.Stream = keyed, true; return nil }, false},
		"no tokens":              {func(call *sighting.Sighting) spans { call.Caller, call.Tokens = keyed, sighting.Tokens{}; return nil }, true},
		"a failure has no tokens to lose": {func(call *sighting.Sighting) spans {
			call.Caller, call.Tokens, call.Failed = keyed, sighting.Tokens{}, true
			return nil
		}, false},
		"the raw child has the key":     {raw, false},
		"but not a stream's cache hits": {func(call *sighting.Sighting) spans { call.Stream = true; return raw(call) }, true},
	} {
		withRig(t, options{}, func(r *rig) {
			call := ledgertest.Call("", time.Now())
			call.Truncated = true
			r.record(append(c.change(call), call)...)
			pass(time.Minute)
			assert.Equal(r.t, c.alerts, slices.ContainsFunc(r.engine.Alerts(), func(a alert.Alert) bool { return a.Name == alert.RequestsFlagged }), name)
		})
	}
}

// mayWarn are recordings whose lost teams are on the request's root span, which matching does not read.
var mayWarn = []string{"litellm-2026-otel-semconv"}

func TestOnlyTheRecordingsWithManyToolsWarn(t *testing.T) {
	tariff := ledgertest.Config(t, ledgertest.Pool).Tariff
	for _, recording := range samples.Recordings(t) {
		traces := spantest.Process(t, normalizeprocessor.NewFactory(), nil, spantest.Joined(recording))
		var sightings []*sighting.Sighting
		var end int64
		for resource, span := range attr.Spans(spantest.Process(t, redactprocessor.NewFactory(), nil, traces)) {
			if s := sighting.FromSpan(resource, span); s != nil {
				sightings, end = append(sightings, s), max(end, s.End)
			}
		}
		usage, store := ledgertest.Open(t, t.TempDir())
		require.NoError(t, store.Append(t.Context(), ledger.Chunks(sightings)))
		var found alert.Findings
		require.NoError(t, alert.Flagged(usage, tariff, 24*time.Hour).Run(t.Context(), time.Unix(0, end).Add(time.Minute), &found))
		switch raised := found.Active(); {
		case strings.HasSuffix(recording.Name, "many-tools"):
			require.Len(t, raised, 1, recording.Name)
			assert.Contains(t, raised[0].Fix, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
		case !slices.Contains(mayWarn, recording.Name):
			assert.Empty(t, raised, recording.Name)
		}
	}
}
