package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// spending is what the teams paid, lost and saved.
type spending struct {
	teams      map[string]*costapi.TeamPlan
	caches     map[string]costapi.CacheSaving
	lossesFrom time.Time
	names      requestlog.Aliases
}

func readSpending(ctx context.Context, log *requestlog.Log, q Question) (*spending, error) {
	layout, err := log.Layout(ctx)
	if err != nil {
		return nil, err
	}
	kept := q.Within.Clip(time.Unix(0, layout.Requests.Since), time.Time{}).In(q.Tariff.Zone.Location)
	s := &spending{teams: make(map[string]*costapi.TeamPlan), caches: make(map[string]costapi.CacheSaving), lossesFrom: kept.From}
	// Failures count only where single requests can tell which of them are losses.
	for _, within := range []ledger.Range{q.Within.Clip(time.Time{}, kept.From), kept} {
		err := q.read(ctx, log, within, requestlog.BreakdownQuery{Columns: []string{"team", "team_alias"}}, func(sum sum) {
			team := s.team(sum)
			team.Cost, team.Cache = team.Cost.Add(sum.charge.Total()), withSaving(team.Cache, sum)
			if s.caches[sum.pool.Name] = withSaving(s.caches[sum.pool.Name], sum); !sum.from.Before(kept.From) {
				team.OtherFailures += sum.Counts.Failed
			}
		})
		if err != nil {
			return nil, err
		}
	}
	aliases, err := s.names.Latest(ctx, log, "team", requestlog.SpanOf(q.Within.From, q.Within.To))
	if err != nil {
		return nil, err
	}
	for id, team := range s.teams {
		team.TeamAlias = aliases[id]
	}
	losses := requestlog.BreakdownQuery{Columns: []string{"team", "status", "waste"}}
	losses.Filters = []requestlog.Filter{{Name: "outcome", Values: []string{string(match.TimedOut), string(match.FailedAttempt), string(match.Abandoned)}}}
	return s, q.read(ctx, log, kept, losses, s.addLoss)
}

func (s *spending) team(of sum) *costapi.TeamPlan {
	team := s.teams[of.Caller.Team]
	if team == nil {
		team = &costapi.TeamPlan{Team: of.Caller.Team}
		s.teams[team.Team] = team
	}
	s.names.Note(team.Team, of.Caller.TeamAlias)
	return team
}

func (s *spending) addLoss(lost sum) {
	team, calls, unknown := s.team(lost), lost.Counts.Requests, lost.Counts.MissingUsage
	if lost.Status == match.StatusFailed {
		calls = lost.Counts.Failed
		team.OtherFailures = max(0, team.OtherFailures-calls) // a call may have been settled since the totals were read
	}
	if lost.charge.UnpricedTokens > 0 || lost.charge.Rates == nil {
		unknown = calls
	}
	loss := map[match.Waste]*costapi.Loss{match.TimedOut: &team.Timeouts, match.FailedAttempt: &team.FailedAttempts, match.Abandoned: &team.Abandoned}[lost.Waste]
	loss.Calls, loss.UnknownCalls = loss.Calls+calls, loss.UnknownCalls+unknown
	loss.Cost, team.Lost = loss.Cost.Add(lost.charge.Total()), team.Lost.Add(lost.charge.Total())
}

func (s *spending) listTeams() []costapi.TeamPlan {
	teams := []costapi.TeamPlan{}
	for _, team := range s.teams {
		team.Cache = finished(team.Cache)
		teams = append(teams, *team)
	}
	slices.SortFunc(teams, func(a, b costapi.TeamPlan) int { return cmp.Or(b.Lost.Cmp(a.Lost), strings.Compare(a.Team, b.Team)) })
	return teams
}

// withSaving prices the sum again with all input fresh. A time or a share of the cost does not say what that would have taken.
func withSaving(saving costapi.CacheSaving, s sum) costapi.CacheSaving {
	fresh := s.Counts.Billable()
	cached := fresh.Tokens.Cached
	if saving.CachedTokens += cached; cached == 0 {
		return saving
	}
	if method := s.method(); method != "" && method != gputime.StepTime {
		saving.UnknownTokens += cached
		return saving
	}
	// A prefix of c tokens would have added c²/2 pairs. Totals lack the sum of squares, which is least when all prefixes are equally long.
	if fresh.Tokens.Cached = 0; fresh.Requests > 0 {
		fresh.Work.Pairs += int64(float64(cached) * float64(cached) / float64(2*gputime.Kilo*fresh.Requests))
	}
	saved := s.charge.Rates.ChargeUsage(s.pool.Name, fresh).Total().Sub(s.charge.Total())
	saving.Saved = new(saved.Add(*cmp.Or(saving.Saved, &decimal.Zero)))
	return saving
}

// finished knows that no cached tokens saved nothing.
func finished(saving costapi.CacheSaving) costapi.CacheSaving {
	if saving.CachedTokens == 0 {
		saving.Saved = new(decimal.Zero)
	}
	return saving
}
