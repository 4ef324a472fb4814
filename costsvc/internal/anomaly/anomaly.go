// Package anomaly has the alert checks that find a change in traffic: in spend, in latency, and in which replicas send spans.
package anomaly

import (
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

// lateness is how long a request's other half may take to arrive.
const lateness = 10 * time.Second

// Traffic is what all the checks read.
type Traffic struct {
	Ledger *ledger.Ledger
	Tariff *pricing.Tariff
	// Interval and Window are those of alerts.
	Interval, Window time.Duration
}

// every is less often than the other checks, because these read more.
func (t Traffic) every() time.Duration { return min(4*t.Interval, time.Minute) }

// poolOf returns "" for what no pool serves.
func (t Traffic) poolOf(subject pricing.Subject, at time.Time) string {
	if pool := t.Tariff.PoolFor(subject, at); pool != nil {
		return pool.Name
	}
	return ""
}

// entry returns a map's value for a key, which it adds if need be.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}
