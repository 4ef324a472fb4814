package match

import (
	"cmp"
	"iter"
	"slices"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// deployment is where a call was answered.
type deployment struct {
	provider, endpoint string
	cost               sighting.NanoUSD
}

// deployment believes the last attempt first: after a fallback, the call's span names the deployment that failed.
func (c *Call) deployment() (d deployment) {
	witnesses := c.reports()
	if c.recovered() {
		answered := slices.DeleteFunc(slices.Concat(c.Twins, c.Children), func(s *sighting.Sighting) bool { return s.Failed })
		if slices.ContainsFunc(answered, func(s *sighting.Sighting) bool { return s.Provider != "" }) {
			witnesses = answered
		}
	}
	for _, s := range witnesses {
		d = deployment{cmp.Or(d.provider, s.Provider), cmp.Or(d.endpoint, s.Endpoint), cmp.Or(d.cost, s.GatewayCost)}
	}
	for _, s := range c.Children {
		if s.Role == attr.RoleNote {
			d.endpoint = cmp.Or(d.endpoint, s.Endpoint)
		}
	}
	return d
}

// wentToVendor reports whether no engine span can be the call's. Only an id or equal counts at the same time overrule that.
func (c *Call) wentToVendor() bool {
	d := c.deployment()
	return len(c.Engines) == 0 && engine.IsVendor(d.provider, engine.Address(d.endpoint))
}

// Share is what one engine did of a request that two served.
type Share struct {
	Service, Replica string
	Tokens           sighting.Tokens
	Work             gputime.Work
}

// prefillShare returns the work of the engines other than the request's own, if they have another name.
func (c *Call) prefillShare(r *Request) Share {
	other := func(s *sighting.Sighting) bool {
		return s.Service != r.Service && s.Service != "" && s.Tokens.Total() > 0
	}
	first := slices.IndexFunc(c.Engines, other)
	if first < 0 || r.Usage == UsageNone {
		return Share{}
	}
	sum := tally(slices.DeleteFunc(slices.Clone(c.Engines), func(s *sighting.Sighting) bool { return !other(s) }))
	share := Share{Service: c.Engines[first].Service, Replica: c.Engines[first].Replica, Tokens: sighting.Tokens{Input: sum.tokens.Input, Output: sum.tokens.Output}}
	// The decode engine's prompt is a repeat. What else was cached is the prefill engine's hit.
	repeatedLater := min(tally(c.Engines).repeats-sum.repeats, r.Tokens.Input-share.Tokens.Input)
	share.Tokens.Cached = max(min(r.Tokens.Cached-repeatedLater, share.Tokens.Input), r.Tokens.Cached-(r.Tokens.Input-share.Tokens.Input), 0)
	return share
}

// Parts yields the request once for each engine, with that engine's tokens. The second is true for the prefill engine's, which is no request of its own.
func (r *Request) Parts() iter.Seq2[*Request, bool] {
	return func(yield func(*Request, bool) bool) {
		if r.Other.Service == "" {
			yield(r, false)
			return
		}
		decode := *r
		decode.Tokens.Add(r.Other.Tokens, -1)
		decode.Work.Add(r.Other.Work, -1)
		prefill := decode
		prefill.Service, prefill.Replica, prefill.Tokens, prefill.Work = r.Other.Service, r.Other.Replica, r.Other.Tokens, r.Other.Work
		prefill.Other = Share{decode.Service, decode.Replica, decode.Tokens, decode.Work}
		_ = yield(&decode, false) && yield(&prefill, true)
	}
}
