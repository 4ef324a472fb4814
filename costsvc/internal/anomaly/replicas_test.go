package anomaly_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// served is one request to a pool behind a balancer. A test changes it, and drops a sighting by setting it to nil.
type served struct {
	replica      int
	call, engine *sighting.Sighting
	// during is set from began until ended.
	during bool
}

var began, ended = monday.Add(30 * time.Minute), monday.Add(time.Hour)

func watchPool(t *testing.T, replicas int, config string, scraped bool, change func(*served), check func(*rig, map[string]*episode)) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var sightings []*sighting.Sighting
	work := make([][]sighting.Sighting, replicas)
	for at := monday; at.Before(ended.Add(15 * time.Minute)); at = at.Add(20 * time.Second / time.Duration(replicas)) {
		s := served{replica: random.IntN(replicas), call: ledgertest.Call("a", at), during: at.After(began) && at.Before(ended)}
		s.call.Endpoint, s.call.Tokens.Input = "vllm:8000", 100+random.Int64N(4000)
		s.engine = ledgertest.Engine(s.call)
		s.engine.Replica, s.engine.Timings = fmt.Sprint("pod-", s.replica), sighting.Timings{Queue: time.Millisecond, FirstToken: 50 * time.Millisecond}
		done := *s.engine
		change(&s)
		work[s.replica] = append(work[s.replica], done)
		for _, kept := range []*sighting.Sighting{s.call, s.engine} {
			if kept != nil {
				sightings = append(sightings, kept)
			}
		}
	}
	withRig(t, ledgertest.Pool+config, sightings, func(r *rig) {
		if scraped {
			r.pools = func() []coverage.PoolState { return []coverage.PoolState{scrape(work)} }
		}
		check(r, r.watch(began.Add(-16*time.Minute), ended.Add(14*time.Minute), 2*time.Minute))
	})
}

func scrape(work [][]sighting.Sighting) coverage.PoolState {
	pool := coverage.PoolState{Pool: "main", At: time.Now().Add(-3 * time.Second)}
	for i, requests := range work {
		state := coverage.ReplicaState{Address: fmt.Sprintf("http://192.0.2.%d", i), HasCounters: true}
		for _, request := range requests {
			if request.End < pool.At.UnixNano() {
				state.EndedTokens += request.Tokens.Total()
			}
		}
		pool.Replicas = append(pool.Replicas, state)
	}
	return pool
}

func TestASilentReplicaIsNamed(t *testing.T) {
	silent := func(s *served) {
		if s.during && s.replica == 1 {
			s.engine = nil
		}
	}
	byName, byAddress := []string{"ReplicaSilent main pod-1"}, []string{"ReplicaSilent main http://192.0.2.1"}
	for name, c := range map[string]struct {
		change  func(*served)
		scraped bool
		want    []string
	}{
		"by its last spans":              {silent, false, byName},
		"only once":                      {silent, true, byName},
		"where spans have no names":      {func(s *served) { s.engine.Replica = ""; silent(s) }, true, byAddress},
		"where clients skip the gateway": {func(s *served) { s.call = nil; silent(s) }, true, byAddress},
		"two that never traced": {func(s *served) {
			if s.replica%2 == 1 {
				s.engine = nil
			}
		}, true, append([]string{"ReplicaSilent main http://192.0.2.3"}, byAddress...)},
		"by the address that the gateway calls": {func(s *served) {
			if s.call.Endpoint = s.engine.Replica + ":8000"; s.replica == 1 {
				s.engine = nil
			}
		}, false, []string{"ReplicaSilent main pod-1:8000"}},
		"not when it was scaled away": {func(s *served) {
			if s.during && s.replica == 1 {
				s.replica, s.engine.Replica = 0, "pod-0"
			}
		}, true, nil},
		"not when engines never trace": {func(s *served) { s.engine = nil }, true, nil},
		"not when all lose some spans": {func(s *served) {
			if s.engine.Replica = ""; s.call.Tokens.Input%4 == 0 {
				s.engine = nil
			}
		}, true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			watchPool(t, 4, "", c.scraped, c.change, func(r *rig, episodes map[string]*episode) {
				r.expect(episodes, c.want...)
				for _, e := range episodes {
					require.Equal(r.t, 1, e.times)
					require.Equal(r.t, e.fired.After(began), !e.resolved.IsZero(), "it resolves if and only if spans return")
				}
			})
		})
	}
}

func TestOneSlowReplicaAmongManyIsFoundByItsModelsLimits(t *testing.T) {
	const queue, firstToken = "SlowRequests queue main m", "SlowRequests first_token main m"
	for config, want := range map[string][]string{
		"": {queue, firstToken},
		`sampling: {models: [{model: "m*", slow: {time_to_first_token: 10s}}]}`: {queue},
		"sampling: {slow: {queue: 0s}}":                                         {firstToken},
		"alerts: {max_slow: 1}":                                                 nil,
	} {
		t.Run(config, func(t *testing.T) {
			watchPool(t, 15, config, false, func(s *served) {
				if s.during && s.replica == 7 {
					s.engine.Timings = sighting.Timings{Queue: 3 * time.Second, FirstToken: 4 * time.Second}
				}
			}, func(r *rig, episodes map[string]*episode) {
				r.expect(episodes, want...)
				for _, e := range episodes {
					require.Contains(r.t, e.Summary, "Replica pod-7 has the most")
					require.Regexp(r.t, `^http://toll/\?view=why&since=2026-10-05T00:[23]\d:00Z&pool=main&model=m$`, e.Why)
					require.False(r.t, e.resolved.IsZero())
				}
			})
		})
	}
}
