package main

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/standin/fleet"
)

// load is a kind of traffic, and the fleet that serves it.
type load struct {
	name string
	// rate is in requests per second. perReplica and perGateway are the rates that one engine and one proxy worker take.
	rate, perReplica, perGateway float64
	// batch is OTEL_BSP_MAX_EXPORT_BATCH_SIZE.
	batch   int
	content string
	engine  fleet.Engine
	// mix has the lengths of requests, and weighs them by PerSecond.
	mix map[string]fleet.Team
}

var loads = []load{
	{name: "chat", rate: 1000, perReplica: 16, perGateway: 64, batch: 512, content: "drop", engine: fleet.Short8B().Engine, mix: fleet.Short8B().Teams},
	{name: "agents", rate: 50, perReplica: 0.5, perGateway: 12.5, batch: 40, content: "keep", engine: fleet.Mixed70B().Engine, mix: map[string]fleet.Team{
		"agents": {PerSecond: 1, Cached: fleet.Length{Median: 64_000, Sigma: 0.25}, Fresh: fleet.Length{Median: 1200, Sigma: 0.8}, Output: fleet.Length{Median: 150, Sigma: 0.8}},
	}},
}

const (
	teams, keys = 20, 200
	// The shares of all requests. Half of the ordinary ones are streams.
	failedShare, retriedShare, noIDShare = 0.02, 0.01, 0.05
	// warmUp is how long the engines have been busy when the load begins, in seconds.
	warmUp = 20
)

// request is the truth about one client request. Its times are those of the engine, in seconds from the load's start.
type request struct {
	fleet.Request
	number       int
	scenario     scenario
	key, gateway int
	// noID is set if the gateway did not learn the engine's id.
	noID bool
	// wait is the time that the gateway spent before the engine got it.
	wait time.Duration
}

func (r *request) team() int { return r.key % teams }

// random gives the same ids for the same request and purpose.
func (r *request) random(purpose uint64) uint64 {
	return rand.NewPCG(uint64(r.number), purpose).Uint64()
}

// traceID and spanID end in the request's number, by which the sink knows them.
func (r *request) traceID(purpose uint64) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], r.random(purpose))
	span := r.spanID(^purpose)
	copy(id[8:], span[:])
	return id
}

func (r *request) spanID(purpose uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], r.random(purpose)<<32|uint64(r.number))
	return id
}

func numberOf(id []byte) int { return int(binary.BigEndian.Uint32(id[len(id)-4:])) }

func (l load) replicas() int { return max(2, int(l.rate/l.perReplica)) }
func (l load) gateways() int { return max(1, int(l.rate/l.perGateway)) }

// simulate returns the requests that end within the duration, which wait then delays. They are the same in every run.
func (l load) simulate(duration, wait time.Duration) (requests []*request) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // a simulation
	queues := make([][]*fleet.Request, l.replicas())
	for now := 0.0; now < warmUp+duration.Seconds(); now += random.ExpFloat64() / l.rate {
		lengths := l.draw(random)
		r := &request{key: random.IntN(keys), gateway: random.IntN(l.gateways()), scenario: []scenario{plain, streamed}[random.IntN(2)], wait: wait}
		r.Arrival, r.Scheduled, r.FirstToken, r.End, r.Replica = now, now, now, now, len(requests)%len(queues)
		requests = append(requests, r)
		r.Cached = lengths.Cached.Draw(random) / 16 * 16
		r.Input, r.Output = r.Cached+max(1, lengths.Fresh.Draw(random)), max(1, lengths.Output.Draw(random))
		switch lot := random.Float64(); {
		case lot < failedShare:
			r.scenario = failed
			continue
		case lot < failedShare+retriedShare:
			r.scenario = retried
		case lot < failedShare+retriedShare+noIDShare:
			r.noID = true
		}
		queues[r.Replica] = append(queues[r.Replica], &r.Request)
	}
	for _, queue := range queues {
		l.engine.Serve(queue, fleet.Conditions{Noise: random, Coarse: true})
	}
	for _, r := range requests {
		r.Arrival, r.Scheduled, r.FirstToken, r.End = r.Arrival-warmUp, r.Scheduled-warmUp, r.FirstToken-warmUp, r.End-warmUp
	}
	requests = slices.DeleteFunc(requests, func(r *request) bool { return r.End < 0 || r.End > duration.Seconds() })
	slices.SortFunc(requests, func(a, b *request) int { return cmp.Compare(a.End, b.End) })
	for i, r := range requests {
		r.number = i
	}
	return requests
}

func (l load) draw(random *rand.Rand) (chosen fleet.Team) {
	var total float64
	for _, name := range slices.Sorted(maps.Keys(l.mix)) {
		if total += l.mix[name].PerSecond; random.Float64()*total < l.mix[name].PerSecond {
			chosen = l.mix[name]
		}
	}
	return chosen
}
