// Package sampling decides which calls are worth a trace. llm_tail_sampling applies
// the policy to spans, and the cost service tells from it why a request was kept.
package sampling

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/glob"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Policy keeps the failed, the slow and a baseline.
type Policy struct {
	// Baseline is the share of healthy traces that is kept.
	Baseline float64
	// Teams overrides Baseline by team id.
	Teams map[string]float64
	// Slow holds the limits past which a call is kept. Zero turns a limit off.
	Slow Limits
	// Models overrides Slow for the first entry whose glob fits the served or the public name.
	Models []ModelLimits
}

// DefaultPolicy returns the defaults.
func DefaultPolicy() Policy {
	return Policy{
		Baseline: 0.1,
		Slow: Limits{
			Duration: new(time.Minute), TimeToFirstToken: new(2 * time.Second),
			TimePerOutputToken: new(100 * time.Millisecond), Queue: new(time.Second),
		},
	}
}

// Validate implements xconfmap.Validator. Limits and ModelLimits check themselves.
func (p Policy) Validate() error {
	if !isShare(p.Baseline) {
		return fmt.Errorf("baseline is %v and must be a share between 0 and 1", p.Baseline)
	}
	for team, baseline := range p.Teams {
		if !isShare(baseline) {
			return fmt.Errorf("the baseline of team %q is %v and must be a share between 0 and 1", team, baseline)
		}
	}
	return nil
}

func isShare(value float64) bool { return value >= 0 && value <= 1 }

// Keeps is Judge with "" for Dropped. The rest of a kept trace is kept too.
func (p Policy) Keeps(r *match.Request) string {
	if why := p.Judge(r); why != Dropped {
		return string(why)
	}
	return ""
}

// Judge returns why a request is kept on its own merits, or Dropped.
func (p Policy) Judge(r *match.Request) Reason {
	if r.Status == match.StatusFailed {
		return ReasonFailed
	}
	if r.Retried {
		return ReasonRetried
	}
	for _, limit := range p.LimitsFor(r.Model, r.PublicModel).list() {
		if limit.value != nil && *limit.value > 0 && limit.measure(r) > *limit.value {
			return limit.reason
		}
	}
	return p.JudgeBaseline(r.Trace, r.Caller.Team, r.Caller.Session)
}

// LimitsFor returns the limits of a model, by its served and its public name.
func (p Policy) LimitsFor(model, publicModel string) Limits {
	for _, entry := range p.Models {
		if glob.Any([]string{entry.Model}, model, publicModel) {
			own := entry.Slow
			return Limits{
				Duration: cmp.Or(own.Duration, p.Slow.Duration), TimeToFirstToken: cmp.Or(own.TimeToFirstToken, p.Slow.TimeToFirstToken),
				TimePerOutputToken: cmp.Or(own.TimePerOutputToken, p.Slow.TimePerOutputToken), Queue: cmp.Or(own.Queue, p.Slow.Queue),
			}
		}
	}
	return p.Slow
}

// JudgeBaseline hashes the session, else the trace id, so that every collector
// decides alike and a conversation is kept whole. Trace ids need not be random.
func (p Policy) JudgeBaseline(trace pcommon.TraceID, team, session string) Reason {
	baseline, forTeam := p.Teams[team]
	if !forTeam {
		baseline = p.Baseline
	}
	key := trace[:]
	if session != "" {
		key = []byte(session)
	}
	if Position(key) < baseline {
		return ReasonBaseline
	}
	return Dropped
}
