package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Status is how a call ended.
type Status string

// The statuses.
const (
	StatusOK       Status = "ok"
	StatusFailed   Status = "failed"
	StatusCacheHit Status = "cache_hit"
)

// Request is what is known about a call once its sightings are put together.
type Request struct {
	// ID is that of the gateway's report, else of the first engine span, with the end of the whole call.
	sighting.ID
	Status    Status
	Waste     Waste
	ErrorType string
	// Retried is set when the call's span failed and a later attempt succeeded.
	Retried bool

	ResponseID     string
	CallID         string
	LiteLLMTraceID string
	// OtherIDs are further ids by which the request can be found: rewritten response ids and original trace ids.
	OtherIDs []string

	Model, PublicModel, Provider string
	// Endpoint is the address that the gateway called.
	Endpoint string
	Caller   sighting.Caller
	// Gateway is set when LiteLLM reported the call, and Served when an engine did.
	Gateway, Served bool
	// Service is the engine's service name, and Replica the instance of it.
	Service, Replica string
	Rule             Rule
	// Other is the prefill engine's share of Tokens, with prefill and decode apart. In one of Parts, it is the other part.
	Other Share

	Tokens sighting.Tokens
	// Work includes that of Other. Sequences is the number of its own engine's spans.
	Work        gputime.Work
	Sequences   int64
	Usage       UsageSource
	Fault       sighting.Fault
	GatewayCost sighting.NanoUSD
	// GatewayZero is set when the gateway counted the tokens of a successful call and priced them at 0.
	GatewayZero bool

	Timings sighting.Timings
	// FirstTokenAt is in Unix nanoseconds, and 0 when unknown.
	FirstTokenAt int64
	// PerToken is the time per output token of the slowest sequence.
	PerToken time.Duration
}

// Fields implements wire.Record. It is the frozen layout of format version 1, which lacks the newer fields.
func (r *Request) Fields(c *wire.Codec) {
	r.ID.Fields(c)
	c.String((*string)(&r.Status))
	c.String(&r.ErrorType)
	c.Bool(&r.Retried)
	c.String(&r.ResponseID)
	c.String(&r.CallID)
	c.String(&r.LiteLLMTraceID)
	c.Strings(&r.OtherIDs)
	c.String(&r.Model)
	c.String(&r.PublicModel)
	c.String(&r.Provider)
	r.Caller.Fields(c)
	c.Bool(&r.Gateway)
	c.Bool(&r.Served)
	c.String(&r.Service)
	c.String((*string)(&r.Rule))
	r.Tokens.Fields(c)
	c.String((*string)(&r.Usage))
	c.String((*string)(&r.Fault))
	c.Int((*int64)(&r.GatewayCost))
	r.Timings.Fields(c)
	c.Int(&r.FirstTokenAt)
	c.Duration(&r.PerToken)
	c.Bool(&r.GatewayZero)
}

// Duration is the time from the call's start to its end.
func (r *Request) Duration() time.Duration { return time.Duration(r.End - r.Start) }

// IDs returns every id by which the request can be found.
func (r *Request) IDs() []string {
	ids := append([]string{r.Trace.String(), r.ResponseID, r.CallID, r.LiteLLMTraceID}, r.OtherIDs...)
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// Request puts the call's sightings together. Counts says whether it is one of the ledger.
func (c *Call) Request() *Request {
	r := &Request{Status: StatusOK, Rule: c.Rule}
	if c.Report != nil {
		r.ID = c.Report.ID
		c.describeGateway(r)
	} else {
		r.ID = c.Engines[0].ID
	}
	r.End = c.end
	c.describeEngines(r)
	c.describeIDs(r)

	r.Tokens, r.Usage = c.usage()
	// A guardrail's refusal carries the cost of the answer that it blocked, which that answer's own span has too.
	if r.Usage == UsageNone || (r.Usage == UsageMissing && r.Status == StatusFailed) {
		r.GatewayCost = 0
	}
	r.Tokens.Reasoning = min(r.Tokens.Reasoning, r.Tokens.Output)
	if r.Tokens.Cached > r.Tokens.Input {
		r.Tokens.Cached, r.Fault = r.Tokens.Input, sighting.FaultCached
	}
	if c.lostAttributes(r) {
		r.Fault = cmp.Or(r.Fault, sighting.FaultAttributes)
	}
	if r.PerToken == 0 && r.Timings.FirstToken > 0 && r.Tokens.Output > 1 && len(c.Engines) == 0 {
		r.PerToken = max(0, r.Duration()-r.Timings.FirstToken) / time.Duration(r.Tokens.Output-1)
	}
	r.Other, r.Waste = c.prefillShare(r), wasteOf(r, c.restsOn(isAbandoned))
	c.describeWork(r)
	return r
}

// lostAttributes reports whether every report was cut, and the bill may be wrong for it. The oldest attributes go
// first: the key's hash, then the team, then a stream's cached count. So a key that is known and has no team never had one.
func (c *Call) lostAttributes(r *Request) bool {
	if c.Report == nil || !c.Report.Truncated || slices.ContainsFunc(c.Twins, func(twin *sighting.Sighting) bool { return !twin.Truncated }) {
		return false
	}
	unnamed := func(caller *sighting.Caller) bool { return caller.Key == "" && caller.Team == "" }
	// The mark of a stream can be gone too. A stream's raw child has no counts.
	mayStream := c.Report.Stream || !slices.ContainsFunc(c.Children, func(child *sighting.Sighting) bool { return child.Tokens.Total() > 0 })
	mayLackCached := mayStream && unnamed(&c.Report.Caller) && r.Tokens.Cached == 0
	return unnamed(&r.Caller) || (r.Status == StatusOK && (r.Usage == UsageMissing || mayLackCached))
}

func (c *Call) describeGateway(r *Request) {
	r.Gateway, r.Retried, r.Caller = true, c.recovered(), c.caller()
	d := c.deployment()
	r.Provider, r.Endpoint, r.GatewayCost = d.provider, d.endpoint, d.cost
	for _, report := range c.reports() {
		if report.Work == calltype.Unknown {
			r.Fault = cmp.Or(r.Fault, sighting.FaultCallType)
		}
		r.Model = cmp.Or(r.Model, report.Model)
		r.PublicModel = cmp.Or(r.PublicModel, report.PublicModel)
		r.ErrorType = cmp.Or(r.ErrorType, report.ErrorType)
		r.GatewayZero = r.GatewayZero || (report.GatewayZero && !report.Failed && report.Tokens.Total() > 0)
		r.Fault = cmp.Or(r.Fault, report.SetAside)
		if r.FirstTokenAt == 0 && report.Timings.FirstToken > 0 {
			r.Timings.FirstToken = report.Timings.FirstToken
			r.FirstTokenAt = report.Start + int64(report.Timings.FirstToken)
		}
	}
	// After a fallback the call's span names the first deployment tried.
	if last := c.lastAttempt(); last != nil && last.Role == attr.RoleRaw {
		r.Model = cmp.Or(last.Model, r.Model)
	} else if c.row != nil && r.Retried {
		r.Model = cmp.Or(c.row.Model, r.Model)
	}
	switch {
	case c.failed():
		r.Status = StatusFailed
	case c.cacheHit():
		r.Status = StatusCacheHit
	case c.Rule == "" && c.suspect != nil:
		r.Served, r.Service, r.Replica, r.Rule = true, c.suspect.Service, c.suspect.Replica, Ambiguous
	}
	r.GatewayZero = r.GatewayZero && r.GatewayCost == 0 && r.Status == StatusOK
}

func (c *Call) describeEngines(r *Request) {
	var lastEnd, firstTokenAt int64
	for _, span := range c.Engines {
		r.Served = true
		r.Model = cmp.Or(r.Model, span.Model)
		r.Fault = cmp.Or(r.Fault, span.SetAside)
		// With prefill and decode apart, the request is the decode engine's.
		if span.End >= lastEnd {
			lastEnd, r.Service, r.Replica = span.End, span.Service, span.Replica
		}
		r.Timings.Queue = max(r.Timings.Queue, span.Timings.Queue)
		r.Timings.Prefill = max(r.Timings.Prefill, span.Timings.Prefill)
		r.Timings.Decode = max(r.Timings.Decode, span.Timings.Decode)
		if at := span.Start + int64(span.Timings.FirstToken); span.Timings.FirstToken > 0 && (firstTokenAt == 0 || at < firstTokenAt) {
			firstTokenAt = at
			r.FirstTokenAt, r.Timings.FirstToken = at, span.Timings.FirstToken
		}
		r.PerToken = max(r.PerToken, perToken(span))
		if c.Report == nil && span.Failed {
			r.Status, r.ErrorType = StatusFailed, span.ErrorType
		}
	}
}

func perToken(span *sighting.Sighting) time.Duration {
	decode := span.Timings.Decode
	if decode == 0 && span.Timings.FirstToken > 0 { // V0 engines report no decode time
		decode = max(0, time.Duration(span.End-span.Start)-span.Timings.FirstToken)
	}
	if span.Tokens.Output < 2 {
		return 0
	}
	return decode / time.Duration(span.Tokens.Output-1)
}

func (c *Call) describeIDs(r *Request) {
	// A batch of thousands of prompts is found by its first few spans and its response id.
	const maxOtherIDs = 32
	also := func(id string) {
		known := id == "" || id == r.ResponseID || id == r.CallID || id == r.LiteLLMTraceID
		if !known && len(r.OtherIDs) < maxOtherIDs && !slices.Contains(r.OtherIDs, id) {
			r.OtherIDs = append(r.OtherIDs, id)
		}
	}
	if len(c.ids) > 0 {
		r.ResponseID = c.ids[0]
	}
	all := c.Sightings()
	for _, s := range all {
		r.CallID = cmp.Or(r.CallID, s.CallID)
		r.LiteLLMTraceID = cmp.Or(r.LiteLLMTraceID, s.LiteLLMTraceID)
	}
	for _, s := range all {
		also(s.ResponseID)
		also(s.CallID)
		also(s.LiteLLMTraceID)
		if s.Trace != r.Trace {
			also(s.Trace.String())
		}
	}
}
