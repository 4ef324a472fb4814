package match_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/processors/normalizeprocessor"
	"github.com/gputoll/gputoll/processors/redactprocessor"
)

func sighted(t *testing.T, td ptrace.Traces) (all []*sighting.Sighting) {
	td = spantest.Process(t, redactprocessor.NewFactory(), nil, spantest.Process(t, normalizeprocessor.NewFactory(), nil, td))
	for resource, span := range attr.Spans(td) {
		if s := sighting.FromSpan(resource, span); s != nil {
			all = append(all, s)
		}
	}
	return all
}

func counted(all []*sighting.Sighting) (requests []*match.Request) {
	for _, call := range match.Resolve(all).Calls {
		if call.Counts() {
			requests = append(requests, call.Request())
		}
	}
	return requests
}

// byTeam leaves out reasoning, which no truth has, and teams without tokens.
type byTeam map[string]sighting.Tokens

func (b byTeam) add(team string, tokens sighting.Tokens) {
	if tokens.Reasoning = 0; tokens.Total() > 0 {
		tokens.Add(b[team], 1)
		b[team] = tokens
	}
}

func tokensOf(requests []*match.Request) byTeam {
	teams := make(byTeam)
	for _, r := range requests {
		teams.add(r.Caller.Team, r.Tokens)
	}
	return teams
}

func TestEachTeamOfTheNewerRecordingsHasItsTrueTokens(t *testing.T) {
	for _, recording := range samples.Recordings(t)[len(recordings.Names()):] {
		want, got := make(byTeam), tokensOf(counted(sighted(t, spantest.Joined(recording))))
		for _, r := range recording.Truth {
			want.add(r.Team, sighting.Tokens{Input: r.InputTokens, Cached: r.CachedTokens, Output: r.OutputTokens})
		}
		if !strings.HasSuffix(recording.Name, "many-tools") {
			assert.Equal(t, want, got, recording.Name)
			continue
		}
		// Calls with many tools lost their teams and cached counts. The work still counts once.
		var difference sighting.Tokens
		for sign, teams := range map[int64]byTeam{1: want, -1: got} {
			for _, tokens := range teams {
				difference.Add(tokens, sign)
			}
		}
		assert.Equal(t, sighting.Tokens{Cached: max(0, difference.Cached)}, difference, recording.Name)
	}
}

func TestFaultsThatUsersMet(t *testing.T) {
	whole := sighting.Tokens{Input: 1000, Output: 500}
	for name, want := range map[string]struct {
		team     string
		tokens   sighting.Tokens
		statuses []match.Status
		tags     []string
	}{
		"response-read-twice":     {"team-search", whole, []match.Status{"ok"}, nil},
		"messages-reported-twice": {"team-search", whole, []match.Status{"ok"}, nil},
		"messages-cached-tokens":  {"team-search", sighting.Tokens{Input: 1000, Cached: 800, Output: 500}, []match.Status{"ok"}, nil},
		"transcription":           {"team-search", sighting.Tokens{Input: 4, Output: 120}, []match.Status{"ok"}, nil},
		"answer-blocked":          {"team-search", whole, []match.Status{"failed", "ok"}, nil},
		"embedding-cache-hit":     {"team-search", sighting.Tokens{Input: 1000}, []match.Status{"ok", "cache_hit"}, nil},
		"key-and-request-tags":    {"team-search", whole, []match.Status{"ok"}, []string{"run:7", "project:atlas"}},
		"two-gateways":            {"team-edge", whole, []match.Status{"ok"}, nil},
	} {
		requests := counted(sighted(t, samples.Case(t, name)))
		assert.Equal(t, byTeam{want.team: want.tokens}, tokensOf(requests), name)
		var statuses []match.Status
		for _, r := range requests {
			statuses = append(statuses, r.Status)
			assert.Equal(t, r.Status == match.StatusOK, r.Served, name)
			assert.True(t, r.Served || r.GatewayCost == 0, "%s: a provider's cost for no work", name)
			assert.ElementsMatch(t, want.tags, r.Caller.Tags, name)
		}
		assert.Equal(t, want.statuses, statuses, name)
	}
}

func TestAStoredResultCountsOnceWhenFetchesAreItsOnlyReports(t *testing.T) {
	fetches := slices.DeleteFunc(sighted(t, samples.Case(t, "response-read-twice")), func(s *sighting.Sighting) bool { return s.Work != calltype.Reads })
	require.Len(t, fetches, 4)
	assert.Equal(t, byTeam{"team-search": {Input: 1000, Output: 500}}, tokensOf(counted(fetches)))
}

func TestTwoTranscriptionsThatFitLeaveTheEngineSpanAlone(t *testing.T) {
	all := sighted(t, samples.Case(t, "transcription"))
	other := *all[slices.IndexFunc(all, func(s *sighting.Sighting) bool { return s.Role == attr.RoleCall })]
	other.Trace, other.Start, other.CallID, other.ResponseID = spantest.TraceID(1), other.Start-1e6, "", ""
	assert.Equal(t, byTeam{"": {Input: 4, Output: 120}}, tokensOf(counted(append(all, &other))))
}

// pair is a call without the engine's id, and its engine span.
func pair(t *testing.T) (call, engine *sighting.Sighting) {
	byRole := make(map[attr.Role]*sighting.Sighting)
	for _, s := range sighted(t, samples.Case(t, "messages-reported-twice")) {
		byRole[s.Role] = s
	}
	return byRole[attr.RoleCall], byRole[attr.RoleEngine]
}

func TestACallWithoutAnIDCountsOnceHoweverLateItEnds(t *testing.T) {
	for _, off := range []struct{ late, skew int64 }{{9e8, 0}, {600e9, 0}, {0, 3e8}, {0, -3e8}, {9e8, 15e8}} {
		call, engine := pair(t)
		call.End, engine.Start, engine.End = call.End+off.late, engine.Start+off.skew, engine.End+off.skew
		assert.Equal(t, byTeam{"team-search": {Input: 1000, Output: 500}}, tokensOf(counted([]*sighting.Sighting{call, engine})), "%+v", off)
	}
}

func TestFailedCallsThatFitDoNotCostAnEngineSpanItsTokens(t *testing.T) {
	call, engine := pair(t)
	call.Failed, call.Tokens.Output, engine.Trace = true, 0, call.Trace
	other := *call
	other.Span, other.Start = spantest.SpanID(1), call.Start-1e6
	assert.Equal(t, byTeam{"": {Input: 1000, Output: 500}}, tokensOf(counted([]*sighting.Sighting{call, &other, engine})))
}

func TestACallOfAnUnknownTypeIsBilledAndFlagged(t *testing.T) {
	td := samples.Case(t, "key-and-request-tags")
	for _, span := range attr.Spans(td) {
		if attr.Str(span.Attributes(), "llm.request.type") != "" {
			span.Attributes().PutStr("llm.request.type", "atelepathy")
		}
	}
	requests := counted(sighted(t, td))
	require.Len(t, requests, 1)
	assert.Equal(t, sighting.FaultCallType, requests[0].Fault)
	assert.EqualValues(t, 1500, requests[0].Tokens.Total())
}

// undecidable says why no span has the truth of a recorded scenario.
var undecidable = map[string]string{
	"traceparent-unsampled": "the gateway sent no span",
	"disconnect-stream":     "the gateway sent none that names the team",
	"gateway-timeout":       "the engine writes no span for a request that it aborts",
	"direct-disconnect":     "likewise",
}

func TestEachRequestOfTheFirstRecordingsHasItsTrueTeamAndTokens(t *testing.T) {
	for _, recording := range samples.Recordings(t)[:len(recordings.Names())] {
		requests := counted(sighted(t, spantest.Joined(recording)))
		want, got := make(byTeam), make(byTeam)
		for _, truth := range recording.Truth {
			if undecidable[truth.Scenario] != "" || len(truth.EngineRequests) == 0 {
				continue
			}
			i := slices.IndexFunc(requests, func(r *match.Request) bool {
				return r.Served && r.Tokens.Output == truth.OutputTokens && slices.Contains(r.IDs(), truth.EngineRequests[0].ID)
			})
			require.GreaterOrEqual(t, i, 0, "%s: %s", recording.Name, truth.Scenario)
			if truth.Scenario == "embeddings-batch" {
				truth.CachedTokens = 0 // neither the engine's spans nor its answer have them
			}
			want.add(truth.Team, sighting.Tokens{Input: truth.InputTokens, Cached: truth.CachedTokens, Output: truth.OutputTokens})
			got.add(requests[i].Caller.Team, requests[i].Tokens)
		}
		assert.Equal(t, want, got, recording.Name)
	}
}

func TestWorkThatReachedNobodyHasItsTeamAndAnOutcome(t *testing.T) {
	for errorType, want := range map[string]match.Waste{"Timeout": match.TimedOut, "ClientDisconnected": match.Abandoned, "APIError": match.FailedAttempt} {
		call, engine := pair(t)
		call.Failed, call.ErrorType, call.Tokens, call.GatewayCost = true, errorType, sighting.Tokens{}, 0
		if want == match.FailedAttempt {
			call.ResponseID = engine.ResponseID
		} else {
			call.End = engine.Start + 1e6 // the engine works on
		}
		requests := counted([]*sighting.Sighting{call, engine})
		assert.Equal(t, byTeam{"team-search": {Input: 1000, Output: 500}}, tokensOf(requests), errorType)
		assert.Equal(t, want, requests[0].Waste)
	}
}

func TestAnIDJoinsClocksThatAreMinutesApart(t *testing.T) {
	for _, skew := range []int64{310e9, -310e9, 890e9} {
		call, engine := pair(t)
		call.ResponseID, engine.Start, engine.End = engine.ResponseID, engine.Start+skew, engine.End+skew
		assert.Equal(t, byTeam{"team-search": {Input: 1000, Output: 500}}, tokensOf(counted([]*sighting.Sighting{call, engine})), skew)
	}
}

func TestAStreamOfMessagesThatIsReportedLateCountsOnce(t *testing.T) {
	requests := counted(sighted(t, samples.Case(t, "messages-stream-late")))
	require.Len(t, requests, 1)
	assert.EqualValues(t, 1060+560, requests[0].Tokens.Total())
	assert.NotEmpty(t, requests[0].Caller.Team)
}

func TestATimeoutDoesNotPayForWorkThatEndedBeforeIt(t *testing.T) {
	call, engine := pair(t)
	call.Failed, call.ErrorType, call.Tokens, call.GatewayCost, call.End = true, "Timeout", sighting.Tokens{}, 0, engine.End+1e8
	assert.Equal(t, byTeam{"": {Input: 1000, Output: 500}}, tokensOf(counted([]*sighting.Sighting{call, engine})))
}

func TestTheRowOfABlockedAnswerAddsNothingToItsSpans(t *testing.T) {
	all := sighted(t, samples.Case(t, "answer-blocked"))
	answer := all[slices.IndexFunc(all, func(s *sighting.Sighting) bool { return s.Role == attr.RoleCall && !s.Failed })]
	row := *answer
	row.Ref, row.Parent, row.Source, row.Failed = sighting.Ref{Span: spantest.SpanID(1)}, spantest.SpanID(0), sighting.SourceSpendLog, true
	assert.Equal(t, byTeam{"team-search": {Input: 1000, Output: 500}}, tokensOf(counted(append(all, &row))))
}
