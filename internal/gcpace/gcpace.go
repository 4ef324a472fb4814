// Package gcpace sets the pace of the garbage collector for a process that
// keeps little in memory and passes much through it.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// floor is the heap that may fill before a collection. With Go's default, a small heap is collected for each large batch.
	floor = 96 << 20
	// A large heap grows by usualPercent. maxPercent bounds the overshoot when the heap jumps before adjust has run.
	usualPercent, maxPercent = 70, 500
	// A very large one, as of a busy ledger's pass, grows by headroom, or by minPercent if that is more.
	headroom, minPercent = 320 << 20, 35
)

// Start adjusts the pace after every collection. It does nothing if GOGC is set, and GOMEMLIMIT still holds.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust()
	}
}

func adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64() + live[1].Value.Uint64() + live[2].Value.Uint64()))
	// The next collection finds this unreachable. Having a pointer, it is allocated on its own.
	runtime.AddCleanup(new(*byte), func(struct{}) { adjust() }, struct{}{})
}

func percent(live uint64) int {
	live = max(live, 1)
	least := min(usualPercent, max(minPercent, int(100*headroom/live)))
	return min(max(int(100*floor/live)-100, least), maxPercent)
}
