package samplingprocessor

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sampling"
)

func (c *Config) policy() sampling.Policy {
	return sampling.Policy{Baseline: c.Baseline, Teams: c.Teams, Slow: c.Slow, Models: c.Models}
}

// Keeps returns why a request is kept on its own merits, or "". The rest of a kept trace is kept too.
func (c *Config) Keeps(r *match.Request) string { return c.policy().Keeps(r) }

// Position places a session's name, or the bytes of a trace id, in [0, 1). A baseline keeps what lies below it.
func Position(key []byte) float64 { return sampling.Position(key) }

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
