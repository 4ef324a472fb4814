package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func TestReplicasHaveTheirOwnTimingsUpToALimitAndWhileTheyServe(t *testing.T) {
	withRig(t, ledgertest.Pool, func(t *testing.T, r *rig) {
		served := func(replica string, queue time.Duration) []*sighting.Sighting {
			call := ledgertest.Call("a", time.Now())
			engine := ledgertest.Engine(call)
			engine.Replica, engine.Timings.Queue = replica, queue
			return []*sighting.Sighting{call, engine}
		}
		r.record(append(served("pod-0", time.Second/4), served("", time.Second/2)...)...)
		r.record(ledgertest.Call("no engine span", time.Now()))
		r.countAfter(time.Minute)
		assert.Equal(t, values{"m pod-0": 0.25, "m vllm-a": 0.5}, r.series("gputoll_replica_queue_seconds_sum"))

		var many []*sighting.Sighting
		for n := range maxReplicas {
			many = append(many, served(fmt.Sprint("rolled-", n), time.Second)...)
		}
		r.record(many...)
		r.countAfter(time.Minute)
		counts := r.series("gputoll_replica_queue_seconds")
		assert.Len(t, counts, maxReplicas+1)
		assert.InDelta(t, 2, counts["m other"], 0)

		r.countAfter(replicaIdle + time.Minute)
		r.record(served("pod-new", time.Second)...)
		r.countAfter(time.Minute)
		assert.Equal(t, values{"m pod-new": 1}, r.series("gputoll_replica_queue_seconds"))
		assert.Equal(t, values{"m": maxReplicas + 3}, r.series("gputoll_request_queue_seconds"))
	})
}
