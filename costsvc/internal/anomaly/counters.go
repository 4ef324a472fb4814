package anomaly

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// A scrape knows a replica by its address, and a span by a name. Nothing links the two, but the tokens that
// spans lack rise and fall with those that the silent replica counts.

const (
	// enoughTokens is more than an aborted request explains.
	enoughTokens = 10_000
	// steps is how many parts of the window are compared.
	steps = 10
	// tolerance is the share of the suspects' tokens by which the missing ones may differ.
	tolerance = 0.15
)

// scrapes are a pool's snapshots over the window, oldest first.
type scrapes []coverage.PoolState

// series has tokens for each step.
type series []float64

func (s series) sum() (sum float64) {
	for _, value := range s {
		sum += value
	}
	return sum
}

// plus returns s + sign * other.
func (s series) plus(sign float64, other series) series {
	result := slices.Clone(s)
	for i := range result {
		result[i] += sign * other[i]
	}
	return result
}

func (s series) squares() (sum float64) {
	for _, value := range s {
		sum += value * value
	}
	return sum
}

// note returns the snapshots whose spans have arrived, once they cover most of the window.
func (s *scrapes) note(state coverage.PoolState, now time.Time, window time.Duration) scrapes {
	if len(*s) == 0 || state.At.Sub((*s)[len(*s)-1].At) >= window/steps*9/10 {
		*s = append(*s, state)
	}
	for len(*s) > 2 && now.Sub((*s)[1].At) >= lateness+window {
		*s = (*s)[1:]
	}
	ripe := slices.DeleteFunc(slices.Clone(*s), func(old coverage.PoolState) bool { return now.Sub(old.At) < lateness })
	if len(ripe) < 2 || ripe[len(ripe)-1].At.Sub(ripe[0].At) < window*3/4 {
		return nil
	}
	return ripe
}

// counted returns what each address finished between the snapshots.
func (s scrapes) counted() map[string]series {
	all := make(map[string]series)
	for i := range len(s) - 1 {
		before := make(map[string]coverage.ReplicaState)
		for _, replica := range s[i].Replicas {
			before[replica.Address] = replica
		}
		for _, replica := range s[i+1].Replicas {
			if old := before[replica.Address]; old.HasCounters && replica.HasCounters {
				if all[replica.Address] == nil {
					all[replica.Address] = make(series, len(s)-1)
				}
				all[replica.Address][i] = float64(max(replica.EndedTokens-old.EndedTokens, 0))
			}
		}
	}
	return all
}

// checkCounters finds by address the silent replicas beyond those that the calls have shown.
func (c *silentCheck) checkCounters(ctx context.Context, pool string, spans *poolSpans, shown int, now time.Time, raise func(alert.Labels, string)) error {
	states := c.snapshot()
	i := slices.IndexFunc(states, func(state coverage.PoolState) bool { return state.Pool == pool })
	if i < 0 {
		return nil
	}
	readings := entry(c.scrapes, pool).note(states[i], now, c.Window)
	counted := readings.counted()
	working := maps.Clone(counted)
	maps.DeleteFunc(working, func(address string, own series) bool {
		return own.sum() == 0 || (own.sum() < enoughTokens && !c.raised[alert.Labels{Pool: pool, Target: address}])
	})
	if len(spans.senders) == 0 || len(spans.senders)+shown >= len(counted) || len(working) == 0 {
		return nil
	}
	missing, err := c.missingTokens(ctx, pool, readings, counted)
	if err != nil {
		return err
	}
	maps.DeleteFunc(working, func(address string, _ series) bool { return spans.hasHeard(address) })
	silent, alike := explain(missing, working)
	if len(silent) <= shown {
		return nil
	}
	if len(alike) > 0 {
		raise(alert.Labels{Pool: pool}, fmt.Sprintf("Spans lack as many tokens as %s of pool %s served in the last %s. These served alike, so it may be any of them: %s.",
			words.Plural(int64(len(silent)), "replica"), pool, words.Brief(c.Window), strings.Join(slices.Concat(silent, alike), ", ")))
		return nil
	}
	for _, address := range silent {
		raise(alert.Labels{Pool: pool, Target: address}, fmt.Sprintf("The replica %s of pool %s served %s in the last %s, and spans lack as many.",
			address, pool, words.Plural(int64(counted[address].sum()), "token"), words.Brief(c.Window)))
	}
	return nil
}

// hasHeard reports whether a sender has the address's host for its name.
func (s *poolSpans) hasHeard(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	pod, _, _ := strings.Cut(u.Hostname(), ".")
	return s.senders[u.Host] || (u.Fragment != "" && s.senders[u.Fragment]) || (u.Fragment == "" && s.senders[pod])
}

func (c *silentCheck) missingTokens(ctx context.Context, pool string, readings scrapes, counted map[string]series) (series, error) {
	missing := make(series, len(readings)-1)
	for _, own := range counted {
		missing = missing.plus(1, own)
	}
	query := ledger.Query{Range: ledger.Range{From: readings[0].At, To: readings[len(readings)-1].At}}
	for _, reading := range readings[1:] {
		query.Cuts = append(query.Cuts, reading.At)
	}
	err := c.Ledger.Slices(ctx, c.Tariff, query, func(s ledger.Slice) {
		if s.Served && c.poolOf(s.Subject, s.Range.From) == pool {
			missing[slices.IndexFunc(query.Cuts, s.Range.From.Before)] -= float64(s.Tokens.Total())
		}
	})
	return missing, err
}

// explain returns the addresses whose tokens add up to the missing ones, or none. alike are others that would fit nearly as well.
func explain(missing series, counted map[string]series) (silent, alike []string) {
	// Least squares by steepest descent. A move takes one address out and puts one in, and "" is none.
	left, rest, none := missing, slices.Sorted(maps.Keys(counted)), make(series, len(missing))
	of := func(address string) series {
		if address == "" {
			return none
		}
		return counted[address]
	}
	for {
		best, out, in := left, "", ""
		for _, leaves := range append([]string{""}, silent...) {
			for _, enters := range append([]string{""}, rest...) {
				if next := left.plus(1, of(leaves)).plus(-1, of(enters)); next.squares() < best.squares() {
					best, out, in = next, leaves, enters
				}
			}
		}
		if out == in {
			break
		}
		left, silent, rest = best, replace(silent, out, in), replace(rest, in, out)
	}
	if len(silent) == 0 || left.squares() > tolerance*tolerance*missing.plus(-1, left).squares() {
		return nil, nil
	}
	for _, other := range rest {
		if slices.ContainsFunc(silent, func(address string) bool {
			return left.plus(1, counted[address]).plus(-1, counted[other]).squares() <= 2*left.squares()
		}) {
			alike = append(alike, other)
		}
	}
	return silent, alike
}

func replace(addresses []string, out, in string) []string {
	return slices.DeleteFunc(append(addresses, in), func(address string) bool { return address == "" || address == out })
}
