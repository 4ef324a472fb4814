package correlateprocessor

import (
	"slices"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// pieceBytes is the size at which one trace's release is cut, so that it is never in memory whole.
	pieceBytes = 4 << 20
	// uncutDecisive is how many decisive calls leave together, however large: a failed one, and the slowest by each measure.
	uncutDecisive = 6
)

func (r *traceRelease) bytes() (size int) {
	for _, out := range r.spans {
		size += int(out.span.length)
	}
	return size
}

// pieces cuts a large release between calls. A sampler judges each piece as it comes,
// and keeps the rest of a kept trace, so the calls that can make it keep the trace go first.
func (r *traceRelease) pieces() []*traceRelease {
	if r.bytes() <= pieceBytes {
		return []*traceRelease{r}
	}
	r.shareCallers()
	// A call's own spans stay together. Those around it follow them, and can be parted from them.
	byCall := make(map[*releasedCall][]spanRelease)
	var order []*releasedCall
	for _, own := range []bool{true, false} {
		for _, out := range r.spans {
			if (out.due != nil) != own {
				continue
			}
			if byCall[out.call] == nil {
				order = append(order, out.call)
			}
			byCall[out.call] = append(byCall[out.call], out)
		}
	}
	decisive := r.decisive()
	piece := &traceRelease{trace: r.trace, continued: r.continued}
	pieces, size := []*traceRelease{piece}, 0
	for i, call := range slices.Concat(decisive, order) {
		for j, out := range byCall[call] {
			full := size >= pieceBytes && j == 0 || size >= 2*pieceBytes && out.due == nil
			if full && (i >= min(len(decisive), uncutDecisive) || size >= 2*uncutDecisive*pieceBytes && out.due == nil) {
				piece, size = &traceRelease{trace: r.trace, continued: true}, 0
				pieces = append(pieces, piece)
			}
			if piece.spans, size = append(piece.spans, out), size+int(out.span.length); j == 0 && out.due != nil {
				piece.calls = append(piece.calls, out.due)
			}
		}
		delete(byCall, call)
	}
	return pieces
}

// decisive returns calls of which one is kept if any is, whatever the limits and baselines are. It may name nil, for spans without a call.
func (r *traceRelease) decisive() (calls []*releasedCall) {
	named := make(map[*releasedCall]bool)
	name := func(call *releasedCall) {
		if !named[call] {
			named[call], calls = true, append(calls, call)
		}
	}
	if i := slices.IndexFunc(r.calls, func(d *dueCall) bool { return d.request.Status == match.StatusFailed || d.request.Retried }); i >= 0 {
		name(r.calls[i].releasedCall)
	}
	if i := slices.IndexFunc(r.spans, func(out spanRelease) bool { return out.span.mustBeSeen && !out.duplicate }); i >= 0 {
		name(r.spans[i].call)
	}
	// Limits go by model, and baselines by team and session.
	type limit struct {
		model, publicModel string
		measure            int
	}
	measures := func(r *match.Request) [4]time.Duration {
		return [...]time.Duration{r.Duration(), r.Timings.Queue, r.Timings.FirstToken, r.PerToken}
	}
	var limits []limit
	slowest := make(map[limit]*dueCall)
	for _, call := range r.calls {
		for i, took := range measures(call.request) {
			key := limit{call.request.Model, call.request.PublicModel, i}
			if slowest[key] == nil {
				limits = append(limits, key)
			} else if took <= measures(slowest[key].request)[i] {
				continue
			}
			slowest[key] = call
		}
	}
	for _, key := range limits {
		name(slowest[key].releasedCall)
	}
	sessions := make(map[[2]string]bool)
	for _, call := range r.calls {
		if key := [2]string{call.Caller.Team, call.Caller.Session}; !sessions[key] {
			sessions[key] = true
			name(call.releasedCall)
		}
	}
	return calls
}
