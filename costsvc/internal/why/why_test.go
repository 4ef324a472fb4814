package why_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const pools = `
pools:
  - name: main
    from: 2026-01-01
    gpus: 4
    cost_per_gpu_hour: 2.50
    models: [m]
    price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}
    changes: [{from: 2026-03-11, price_per_million: {input: 0.20, cached_input: 0.02, output: 2.00}}]
  - {name: dear, from: 2026-01-01, gpus: 4, cost_per_gpu_hour: 2.50, models: [big], price_per_million: {input: 2, cached_input: 0.2, output: 10}}
`

const ms = time.Millisecond

var twoPM = monday.Add(14 * time.Hour)

// call is a request without any noise.
type call struct {
	n                               int
	team, model, session, failure   string
	replica, address                string
	tokens                          sighting.Tokens
	queue, prefill, decode, gateway time.Duration
	// copies is how often it is made.
	copies           int
	isNow, hit, bare bool
}

// steady makes n calls in the hour before a time and n in the hour after, of the teams chat, batch and search on the replicas r0 and r1.
func steady(since time.Time, n int, edits ...func(*call)) (all []*sighting.Sighting) {
	for i := range 2 * n {
		c := call{
			n: i, isNow: i >= n, copies: 1, team: []string{"chat", "batch", "search"}[i%3], model: "m", replica: fmt.Sprint("r", i%2),
			tokens: sighting.Tokens{Input: 4000, Cached: 3000, Output: 101}, queue: 10 * ms, prefill: 100 * ms, decode: 2000 * ms, gateway: 20 * ms,
		}
		for _, edit := range edits {
			edit(&c)
		}
		for extra := range c.copies {
			s := ledgertest.Call(c.team, since.Add(time.Duration(i-n)*time.Hour/time.Duration(n)+time.Duration(1+extra)*ms))
			s.Start, s.Model, s.Tokens, s.CacheHit, s.Endpoint = s.End-int64(c.queue+c.prefill+c.decode+c.gateway), c.model, c.tokens, c.hit, c.address
			if extra > 0 {
				s.Caller.Session = c.session
			}
			if all = append(all, s); c.failure != "" {
				s.Failed, s.ErrorType, s.Tokens, s.ResponseID = true, c.failure, sighting.Tokens{}, ""
			} else if !c.bare && !c.hit {
				engine := ledgertest.Engine(s)
				engine.Replica, engine.Timings = c.replica, sighting.Timings{Queue: c.queue, FirstToken: c.queue + c.prefill, Prefill: c.prefill, Decode: c.decode}
				all = append(all, engine)
			}
		}
	}
	return all
}

func now(edit func(*call)) func(*call) {
	return func(c *call) {
		if c.isNow {
			edit(c)
		}
	}
}

func nowIn(teamOrReplica string, edit func(*call)) func(*call) {
	return now(func(c *call) {
		if c.team == teamOrReplica || c.replica == teamOrReplica {
			edit(c)
		}
	})
}

func brief(answer *costapi.Why) (findings []string) {
	for _, f := range answer.Findings {
		filters := url.Values{}
		for name, values := range f.Filters {
			if name != "from" && name != "to" && name != "endpoint" && name != "error_type" {
				filters[name] = values
			}
		}
		findings = append(findings, fmt.Sprint(f.Measure, " ", f.Cause, " ", f.Phase, " ", filters.Encode()))
	}
	return findings
}

var (
	slowDecode = func(c *call) { c.decode *= 3 }
	burst      = []func(*call){
		nowIn("batch", func(c *call) { c.tokens.Input, c.prefill = 30_000, 2300*ms }),
		now(func(c *call) { c.queue = 8 * time.Second }),
	}
)

func TestEachCauseIsNamedAndNoOther(t *testing.T) {
	t.Parallel()
	type edits = []func(*call)
	bare := func(c *call) { c.bare, c.address = true, c.replica+":8000" }
	for name, test := range map[string]struct {
		edits    edits
		want     []string
		sentence string
	}{
		"no change": {nil, nil, "Nothing stands out."},
		"a slow replica and its queue": {
			edits{nowIn("r1", func(c *call) { c.decode, c.queue = 6*time.Second, 5*time.Second })},
			[]string{"latency slow_replica decode model=m&replica=r1"},
			"Replica r1 of model m took 60 ms to decode a token (20 ms before, 20 ms on its peers), which added 4.5 s to the mean latency.",
		},
		"a queue on one replica": {edits{nowIn("r0", func(c *call) { c.queue = 4 * time.Second })}, []string{"latency slow_replica queue model=m&replica=r0"}, "in the queue for 4.0 s"},
		"the only replica":       {edits{func(c *call) { c.replica = "r0" }, now(slowDecode)}, []string{"latency slow_replica decode model=m&replica=r0"}, ""},
		"a new replica":          {edits{nowIn("r1", func(c *call) { c.replica, c.decode = "r2", 3*c.decode })}, []string{"latency slow_replica decode model=m&replica=r2"}, ""},
		"a slow replica that only one team uses": {
			edits{func(c *call) { c.team = map[string]string{"r0": "chat", "r1": "batch"}[c.replica] }, nowIn("r1", slowDecode)},
			[]string{"latency slow_replica decode model=m&replica=r1"},
			"",
		},
		"every replica":               {edits{now(slowDecode)}, []string{"latency slowdown decode model=m"}, "no team's load grew"},
		"a lost replica":              {edits{now(func(c *call) { c.replica, c.queue = "r0", 3*time.Second })}, []string{"latency slowdown queue model=m"}, "1 of 2 replicas"},
		"the gateway":                 {edits{now(func(c *call) { c.gateway = 2 * time.Second })}, []string{"latency slowdown gateway model=m"}, "2.0 s a request outside the engine"},
		"no engine spans":             {edits{bare, nowIn("r1", slowDecode)}, []string{"latency slow_replica unknown model=m"}, "The address r1:8000"},
		"engine spans that stop":      {edits{nowIn("r1", bare)}, nil, ""},
		"a burst of long prompts":     {burst, []string{"cost context_length  team=batch", "latency context_length queue model=m&team=batch"}, ""},
		"long prompts that are quick": {edits{nowIn("batch", func(c *call) { c.tokens.Input = 30_000 })}, []string{"cost context_length  team=batch"}, "30,000 tokens on average (4,000 before)"},
		"long prompts and a slow replica": {
			edits{nowIn("batch", func(c *call) { c.tokens.Input = 8000 }), nowIn("r1", slowDecode)},
			[]string{"latency slow_replica decode model=m&replica=r1", "cost context_length  team=batch"},
			"",
		},
		"a burst from a team that was all but idle": {
			append(edits{func(c *call) {
				if c.team == "batch" && !c.isNow {
					c.copies, c.tokens = 1/c.n, sighting.Tokens{Input: 100, Output: 10}
				}
			}}, burst...),
			[]string{"cost volume  team=batch", "latency volume queue model=m&team=batch"},
			"40 requests of 30,000 input tokens each (1 before)",
		},
		"long answers": {
			edits{nowIn("chat", func(c *call) { c.tokens.Output, c.decode = 1001, 10*c.decode })},
			[]string{"latency output_length decode model=m&team=chat", "cost output_length  team=chat"},
			"",
		},
		"more requests":       {edits{nowIn("chat", func(c *call) { c.copies = 3 })}, []string{"cost volume  team=chat"}, "Team chat sent 120 requests (40 before), which added EUR 0.029 to the cost."},
		"a loop":              {edits{nowIn("chat", func(c *call) { c.copies, c.session = 5, "run 7" })}, []string{"cost session  session=run+7&team=chat"}, `Session "run 7" of team chat made 160 requests`},
		"a team that left":    {edits{nowIn("chat", func(c *call) { c.copies = 0 })}, []string{"cost volume  team=chat"}, "saved"},
		"one team's cache":    {edits{nowIn("chat", func(c *call) { c.tokens.Cached = 0 })}, []string{"cost cache_hits  team=chat"}, "0% of the input served from the prefix cache (75% before)"},
		"a model's cache":     {edits{now(func(c *call) { c.tokens.Cached = 0 })}, []string{"cost cache_hits  model=m&team=batch&team=chat&team=search"}, "3 teams"},
		"the gateway's cache": {edits{func(c *call) { c.hit = !c.isNow && c.team == "chat" && c.n%5 > 0 }}, []string{"cost cache_hits  team=chat"}, "gateway's cache (80% before)"},
		"a dearer model":      {edits{nowIn("chat", func(c *call) { c.model = "big" })}, []string{"cost model_mix  team=chat"}, "100% of the requests go to model big"},
		"one team's failures": {
			edits{nowIn("search", func(c *call) { c.failure = "RateLimitError" })},
			[]string{"failures errors  status=failed&team=search", "cost volume  team=search"},
			"100% of the calls of team search failed with RateLimitError (0% before), 40 in all.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			answer := newRig(t, pools, steady(twoPM, 120, test.edits...)).ask(t, twoPM, time.Hour)
			assert.Equal(t, test.want, brief(answer), answer.Summary)
			assert.Contains(t, answer.Summary, test.sentence)
		})
	}
}

func TestAPriceChangeIsNoTeamsDoing(t *testing.T) {
	t.Parallel()
	midnight := monday.AddDate(0, 0, 9)
	answer := newRig(t, pools, steady(midnight, 60)).ask(t, midnight, time.Hour)
	assert.Equal(t, []string{"cost price  pool=main"}, brief(answer))
	cost := answer.Measures[2]
	assert.Equal(t, "0.02166 0.02772 [{price 0.00606}]", fmt.Sprint(cost.Before, cost.Now, cost.Parts))
}

func TestWhatHappensEveryDayIsNoFinding(t *testing.T) {
	t.Parallel()
	r := newRig(t, pools, append(steady(twoPM, 60, burst...), steady(twoPM.AddDate(0, 0, 1), 60, burst...)...))
	assert.NotEmpty(t, r.ask(t, twoPM, time.Hour).Findings)
	again := r.ask(t, twoPM.AddDate(0, 0, 1), time.Hour)
	assert.Empty(t, again.Findings)
	assert.Contains(t, again.Measures[0].Summary, "usual at these hours")
}

func TestAFilterShowsTheCulpritAndAScopeDoesNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, pools, steady(twoPM, 120, burst...))
	victim := r.ask(t, twoPM, time.Hour, "team", "chat")
	assert.Equal(t, []string{"latency context_length queue model=m&team=batch"}, brief(victim))
	assert.Contains(t, victim.Summary, "by delaying other teams")

	r.scope = &auth.Scope{Teams: []string{"chat"}}
	own := r.ask(t, twoPM, time.Hour)
	assert.Equal(t, []string{"latency slowdown queue model=m"}, brief(own))
	text, err := json.Marshal(own)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "batch")
	assert.Equal(t, costapi.TooLittleData, r.ask(t, twoPM, time.Hour, "team", "batch").Verdict)
}

func TestFewRequestsAreNotJudged(t *testing.T) {
	t.Parallel()
	for _, n := range []int{0, 1, 6} {
		answer := newRig(t, pools, steady(twoPM, n, burst...)).ask(t, twoPM, time.Hour)
		assert.Equal(t, costapi.TooLittleData, answer.Verdict)
		assert.Nil(t, answer.Measures[0].Now)
	}
	assert.Equal(t, []string{"latency slow_replica decode model=m&replica=r1"}, brief(newRig(t, pools, steady(twoPM, 12, nowIn("r1", slowDecode))).ask(t, twoPM, time.Hour)))
}

func TestCostWithoutAPriceIsUnknown(t *testing.T) {
	t.Parallel()
	answer := newRig(t, pools, steady(twoPM, 30, now(func(c *call) { c.model = "other" }))).ask(t, twoPM, time.Hour)
	assert.Equal(t, costapi.TooLittleData, answer.Measures[2].Verdict)
	assert.Nil(t, answer.Measures[2].Now)
	assert.Contains(t, answer.Notes, "Cost leaves out 123,030 tokens that have no price (0 before).")
}

func TestCostIsExplainedPastTheRetentionOfRequests(t *testing.T) {
	t.Parallel()
	books, _ := ledgertest.Open(t, t.TempDir())
	r := rigOn(t, books, pools, steady(twoPM, 120, burst...))
	require.NoError(t, books.Prune(t.Context(), twoPM.AddDate(0, 0, 2)))
	answer := r.ask(t, twoPM, time.Hour)
	assert.Equal(t, []string{"cost context_length  team=batch"}, brief(answer))
	assert.Contains(t, answer.Measures[0].Summary, "past request_retention")
}

// BenchmarkExplain has a full sample of each period, and findings that need further queries.
func BenchmarkExplain(b *testing.B) {
	manyTeams := func(c *call) {
		if c.team == "search" {
			c.team = fmt.Sprint("team-", c.n%200)
		}
		c.replica = fmt.Sprint("r", c.n%8)
	}
	r := newRig(b, pools, steady(twoPM, 39_000, append([]func(*call){manyTeams}, burst...)...))
	for b.Loop() {
		require.Equal(b, "batch", r.ask(b, twoPM, time.Hour).Findings[0].Filters.Get("team"))
	}
}
