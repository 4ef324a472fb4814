package anomaly_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// spends returns calls that cost so many EUR in every hour from one time to another.
func spends(team, key string, euros float64, from, to time.Time) (calls []*sighting.Sighting) {
	for at := from.Add(15 * time.Minute); at.Before(to); at = at.Add(30 * time.Minute) {
		call := ledgertest.Call(team, at)
		call.Caller.Key, call.Tokens = key, sighting.Tokens{Output: int64(euros * 500_000)}
		calls = append(calls, call)
	}
	return calls
}

func TestSpendIsJudgedAgainstWhatIsUsualForThatSpender(t *testing.T) {
	at := func(days int, hours time.Duration) time.Time {
		return monday.AddDate(0, 0, days).Add(hours * time.Hour)
	}
	repeated := func(everyDays int, euros float64, hour time.Duration) (calls []*sighting.Sighting) {
		for d := -everyDays; d >= -16; d -= everyDays {
			calls = append(calls, spends("a", "ka", euros, at(d, hour), at(d, hour+1))...)
		}
		return calls
	}
	today := func(team, key string, euros float64) []*sighting.Sighting {
		return spends(team, key, euros, at(0, 10), at(0, 11))
	}
	model := func(name string, calls []*sighting.Sighting) []*sighting.Sighting {
		for _, call := range calls {
			if call.Model = name; name == "gpt" {
				call.Provider, call.GatewayCost = "openai", sighting.NanoUSD(call.Tokens.Output*2000)
			}
		}
		return calls
	}
	spike := []string{"SpendSpike a", "SpendSpike a ka"}
	for name, c := range map[string]struct {
		past, today []*sighting.Sighting
		// since is the day on which metering began, if not long ago.
		since  *int
		config string
		want   []string
	}{
		"five times as much":                 {today: today("a", "ka", 4), want: spike},
		"twice as much":                      {today: today("a", "ka", 1)},
		"turned off":                         {today: today("a", "ka", 40), config: "alerts: {spend_factor: 0}"},
		"under min_spend":                    {today: today("a", "ka", 4), config: "alerts: {min_spend: 5}"},
		"a daily job":                        {past: repeated(1, 20, 10), today: today("a", "ka", 20)},
		"a nightly job that runs late":       {past: repeated(1, 20, 2), today: today("a", "ka", 20)},
		"a weekly job":                       {past: repeated(7, 20, 10), today: today("a", "ka", 20)},
		"an incident after another":          {past: repeated(9, 20, 10), today: today("a", "ka", 20), want: spike},
		"a key that replaces another":        {today: today("a", "new", 1)},
		"a new key that runs away":           {today: today("a", "new", 9), want: []string{"SpendSpike a", "SpendSpike a new"}},
		"a new team":                         {today: today("c", "kc", 8)},
		"a new team that outspends all":      {today: today("<!channel> c's", "", 30), want: []string{"SpendSpike <!channel> c's"}},
		"a fresh install":                    {since: new(0), today: today("a", "ka", 30)},
		"a runaway in a fresh install":       {since: new(-2), today: today("a", "ka", 100), want: spike},
		"a new price":                        {config: "    changes: [{from: 2026-10-05, price_per_million: {input: 2, output: 10}}]"},
		"unpriced usage":                     {today: model("unknown", today("a", "ka", 100))},
		"spend at a provider, with its rate": {today: model("gpt", today("a", "ka", 4)), config: "usd_rate: 2", want: spike},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from := at(-16, 0)
			if c.since != nil {
				from = at(*c.since, 0)
			}
			var calls []*sighting.Sighting
			for ; !from.After(monday); from = from.Add(day) {
				opens, closes := from.Add(9*time.Hour), from.Add(12*time.Hour)
				calls = slices.Concat(calls, spends("a", "ka", 1, opens, closes), spends("b", "kb", 5, opens, closes))
			}
			withRig(t, ledgertest.Pool+c.config, append(append(calls, c.past...), c.today...), func(r *rig) {
				episodes := r.watch(at(0, 10), at(0, 13), 15*time.Minute)
				r.expect(episodes, c.want...)
				for _, e := range episodes {
					require.False(r.t, e.resolved.IsZero())
					if strings.Contains(e.Labels.Team, "'") {
						require.Contains(r.t, e.Fix, `--team '<!channel> c'\''s'`)
						require.Contains(r.t, e.Why, "&team=%3C%21channel%3E+c%27s")
					}
				}
			})
		})
	}
}
