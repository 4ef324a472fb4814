package coverage

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/model/glob"
)

// PoolState is a pool at its last scrape.
type PoolState struct {
	Pool string
	At   time.Time
	// Replicas also lists a name that could not be looked up.
	Replicas []ReplicaState
	// Found counts the addresses that DNS lists and the fixed URLs that answer, or the replicas that share one.
	Found int
	// Expected is gpus / gpus_per_replica, rounded up. It is nil for `gpus: observed`.
	Expected *int
}

// Disagrees reports whether a fixed pool has another number of replicas than it is billed for.
func (p PoolState) Disagrees() bool { return p.Expected != nil && *p.Expected != p.Found }

// ReplicaState is one replica at its last scrape. Nil is unknown.
type ReplicaState struct {
	// Address has no credentials. Where replicas share one, it ends in "#" and the replica's id.
	Address string
	// Error is "" when the scrape succeeded.
	Error            string
	Waiting, Running *float64
	// KVCache is the share in use, from 0 to 1, on the fullest rank.
	KVCache *float64
	// HasCounters is false when the answer lacked an engine's token counters. Problem and Fix then say why, and what to change.
	HasCounters  bool
	Problem, Fix string
	// Engine is the name of the program whose metrics it has, or "".
	Engine string
	// Model is the one that it serves. It has Ranks data-parallel ranks, each with a cache of KVCacheTokens. Zero is unknown.
	Model                string
	Ranks, KVCacheTokens int64
	// EndedTokens rises by the tokens of the requests that it finishes. It begins at 0 when the monitor first reads it.
	EndedTokens int64
}

// tracker turns one pool's scrapes into intervals.
type tracker struct {
	pool    *pricing.Pool
	targets []scrape.Target
	// pools are all that the tariff has.
	pools []*pricing.Pool
	// bridge is the longest time between two readings that is still taken as one interval.
	bridge   time.Duration
	replicas map[string]*replica
	// last is the previous round, listed its addresses, and pages what each page held.
	last   time.Time
	listed map[string]bool
	pages  map[string]page
	// checkpoint is the last round in which all replicas were read, and ended what they did since.
	// It is zero when something since then is unaccounted for.
	checkpoint time.Time
	ended      ByModel
}

// page is one scraped address.
type page struct {
	answered bool
	// replicas are the addresses of the pool's that shared it when it last answered, and others those of other pools.
	replicas, others []string
}

func (p page) lacked(replica string) bool {
	return p.answered && !slices.Contains(p.replicas, replica) && !slices.Contains(p.others, replica)
}

// round is the outcome of one scrape of a pool.
type round struct {
	state     PoolState
	intervals []Interval
	counted   ByModel
	requests  int64
}

func (t *tracker) advance(period *pricing.Period, results []scrape.Result, now time.Time) round {
	r := round{state: PoolState{Pool: t.pool.Name, At: now}, counted: ByModel{}}
	if !period.Observed {
		r.state.Expected = new(int(period.GPUs.Div(period.GPUsPerReplica).Ceil().IntPart()))
	}
	listed := make(map[string]bool)
	readings, pages := t.readings(results)
	allRead, anyRead, countKnown := true, false, true
	for _, result := range readings {
		if period.Observed && scrape.IsNoSuchHost(result.Err) {
			continue
		}
		listed[result.Address] = true
		state := t.read(result, now, &r)
		allRead, anyRead = allRead && state.HasCounters, anyRead || state.HasCounters
		r.state.Replicas = append(r.state.Replicas, state)
		if result.Err == nil || result.Discovered {
			r.state.Found++
		} else {
			countKnown = false
		}
	}
	for address := range t.listed {
		if gone := t.replicas[address]; !listed[address] && gone != nil && !gone.read.IsZero() {
			t.checkpoint, gone.unseen = time.Time{}, true // its last tokens went with it
		}
	}
	maps.DeleteFunc(t.replicas, func(address string, gone *replica) bool { return !listed[address] && now.Sub(gone.read) > time.Hour })

	emit := func(from time.Time, interval Interval) {
		if interval.Pool, interval.Range = t.pool.Name, (ledger.Range{From: from, To: now}); !interval.IsEmpty() && now.Sub(from) <= t.bridge {
			r.intervals = append(r.intervals, interval.byQuarter()...)
		}
	}
	if anyRead {
		emit(t.last, Interval{Track: Counted, Tokens: r.counted})
	}
	if countKnown {
		emit(t.last, Interval{Track: Replicas, Replicas: r.state.Found})
	}
	if allRead && (anyRead || period.Observed) {
		emit(t.checkpoint, Interval{Track: Compared, Tokens: t.ended})
		t.checkpoint, t.ended = now, ByModel{}
	}
	t.last, t.listed, t.pages = now, listed, pages
	return r
}

// readings divides the pages among the pool's replicas.
func (t *tracker) readings(results []scrape.Result) (readings []reading, pages map[string]page) {
	pages = make(map[string]page, len(results))
	for _, result := range results {
		parts, now := split(result), page{answered: result.Err == nil}
		// A page that fails still has the replicas that it had.
		if before := t.pages[result.Address].replicas; result.Err != nil && len(before) > 0 {
			parts = slices.Repeat(parts, len(before))
			for i, address := range before {
				parts[i].Address = address
			}
		}
		for _, part := range parts {
			switch {
			case !part.sharesPage():
				readings = append(readings, part)
			case t.isAnotherPools(part.model()):
				now.others = append(now.others, part.Address)
			default:
				readings, now.replicas = append(readings, part), append(now.replicas, part.Address)
			}
		}
		pages[result.Address] = now
	}
	return readings, pages
}

func (t *tracker) isAnotherPools(model string) bool {
	names := func(pool *pricing.Pool) bool { return glob.Any(pool.Models, model) }
	return model != "" && !names(t.pool) && slices.ContainsFunc(t.pools, names)
}

func (t *tracker) read(result reading, now time.Time, r *round) ReplicaState {
	own := t.replicas[result.Address]
	if own == nil {
		own = &replica{input: family{}, output: family{}, requests: family{}}
		t.replicas[result.Address] = own
	}
	state := result.state()
	if !state.HasCounters {
		// Where nothing listens, nothing is served.
		own.unseen = own.unseen || !errors.Is(result.Err, syscall.ECONNREFUSED)
		return state
	}
	returned := !t.listed[result.Address] && !own.read.IsZero()
	done := own.advance(result, result.sharesPage() && t.pages[result.page].lacked(result.Address), t.last, now)
	if !done.whole || returned {
		t.checkpoint = time.Time{}
	}
	t.ended.add(done.ended)
	own.ended += done.ended.sum().Total()
	state.EndedTokens = own.ended
	r.counted.add(done.counted)
	r.requests += done.requests
	return state
}
