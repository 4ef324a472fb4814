package samplingprocessor

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/glob"
	"github.com/gputoll/gputoll/internal/model/match"
)

// reason is why spans are kept. It is the value of attr.SamplingReason and a metric label.
type reason string

const (
	reasonFailed     reason = "failed"
	reasonRetried    reason = "retried"
	reasonDuration   reason = "duration"
	reasonFirstToken reason = "time_to_first_token"
	reasonPerToken   reason = "time_per_output_token" //nolint:gosec // a model's token, not a credential
	reasonQueue      reason = "queue"
	reasonBaseline   reason = "baseline"
	reasonTraceKept  reason = "trace_kept"
	dropped          reason = "dropped"
)

// byWeight orders the reasons from the most telling.
var byWeight = []reason{
	reasonRetried, reasonFailed, reasonQueue, reasonFirstToken, reasonPerToken, reasonDuration, reasonBaseline, reasonTraceKept, dropped,
}

func stronger(a, b reason) reason {
	if slices.Index(byWeight, b) < slices.Index(byWeight, a) {
		return b
	}
	return a
}

type limit struct {
	reason  reason
	measure func(*match.Request) time.Duration
	value   *time.Duration
}

// list puts causes before their effects: a long queue also delays the first token.
func (l Limits) list() [4]limit {
	return [...]limit{
		{reasonQueue, func(r *match.Request) time.Duration { return r.Timings.Queue }, l.Queue},
		{reasonFirstToken, func(r *match.Request) time.Duration { return r.Timings.FirstToken }, l.TimeToFirstToken},
		{reasonPerToken, func(r *match.Request) time.Duration { return r.PerToken }, l.TimePerOutputToken},
		{reasonDuration, (*match.Request).Duration, l.Duration},
	}
}

// Keeps returns why a request is kept on its own merits, or "". The rest of a kept trace is kept too.
func (c *Config) Keeps(r *match.Request) string {
	if why := c.judgeRequest(r); why != dropped {
		return string(why)
	}
	return ""
}

// requestOf reads back what the sampler needs of the facts that llm_correlate put on a span.
func requestOf(span ptrace.Span) *match.Request {
	attrs := span.Attributes()
	r := &match.Request{
		Status: match.Status(attr.Str(attrs, attr.CallStatus)), Retried: attr.Bool(attrs, attr.CallRetried),
		Model: attr.Str(attrs, attr.Model), PublicModel: attr.Str(attrs, attr.PublicModel), PerToken: attr.Duration(attrs, attr.CallPerToken),
	}
	r.Trace, r.End = span.TraceID(), int64(attr.Duration(attrs, attr.CallDuration))
	r.Caller.Team, r.Caller.Session = attr.Str(attrs, attr.Team), attr.Str(attrs, attr.Session)
	r.Timings.Queue, r.Timings.FirstToken = attr.Duration(attrs, attr.CallQueue), attr.Duration(attrs, attr.CallFirstToken)
	return r
}

func (c *Config) judgeRequest(r *match.Request) reason {
	if r.Status == match.StatusFailed {
		return reasonFailed
	}
	if r.Retried {
		return reasonRetried
	}
	overrides := c.overridesFor(r).list()
	for i, limit := range c.Slow.list() {
		if value := cmp.Or(overrides[i].value, limit.value); value != nil && *value > 0 && limit.measure(r) > *value {
			return limit.reason
		}
	}
	return c.judgeBaseline(r.Trace, r.Caller.Team, r.Caller.Session)
}

func (c *Config) overridesFor(r *match.Request) Limits {
	for _, entry := range c.Models {
		if glob.Any([]string{entry.Model}, r.Model, r.PublicModel) {
			return entry.Slow
		}
	}
	return Limits{}
}

// judgeBaseline hashes the session, else the trace id, so that every collector
// decides alike and a conversation is kept whole. Trace ids need not be random.
func (c *Config) judgeBaseline(trace pcommon.TraceID, team, session string) reason {
	baseline, forTeam := c.Teams[team]
	if !forTeam {
		baseline = c.Baseline
	}
	key := trace[:]
	if session != "" {
		key = []byte(session)
	}
	if Position(key) < baseline {
		return reasonBaseline
	}
	return dropped
}
