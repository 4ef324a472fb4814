// Package diskspace tells how much of a disk is free, cheaply enough to ask for every batch.
package diskspace

import (
	"math"
	"sync"
	"time"
)

// maxAge is how stale a reading may be.
const maxAge = 250 * time.Millisecond

// Gauge returns the free bytes of one disk. Tests pass their own.
type Gauge func() int64

// Of returns the gauge of the disk that holds dir. While that cannot be read it reports no
// shortage, so that nothing is shed on a guess.
func Of(dir string) Gauge {
	return cached(func() (int64, error) { return available(dir) })
}

func cached(read func() (int64, error)) Gauge {
	var (
		mu   sync.Mutex
		free int64
		at   time.Time
	)
	return func() int64 {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(at) >= maxAge {
			var err error
			if free, err = read(); err != nil {
				free = math.MaxInt64
			}
			at = time.Now()
		}
		return free
	}
}
