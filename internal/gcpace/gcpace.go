// Package gcpace sets the pace of the garbage collector for a process that
// keeps little in memory and passes much through it.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
)

const (
	// floor is the heap that may fill before a collection. With Go's default, a small heap is collected for each large batch.
	floor = 96 << 20
	// A heap may grow by usualPercent over the least that was live of late, and by minPercent over the most. The peak sets the memory
	// that the process needs, so the room below it costs nothing. maxPercent bounds the overshoot when the heap jumps before adjust has run.
	usualPercent, minPercent, maxPercent = 70, 30, 500
	// headroom bounds usualPercent.
	headroom = 320 << 20
	// remembered is a number of collections, which on a busy process cover a pass of the ledger.
	remembered = 32
)

// Start adjusts the pace after every collection. It does nothing if GOGC is set, and GOMEMLIMIT still holds.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust(nil)
	}
}

func adjust(recent []uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	recent = append(recent[max(0, len(recent)+1-remembered):], live[0].Value.Uint64()+live[1].Value.Uint64()+live[2].Value.Uint64())
	debug.SetGCPercent(percent(recent))
	// The next collection finds this unreachable. Having a pointer, it is allocated on its own.
	runtime.AddCleanup(new(*byte), adjust, recent)
}

// percent takes what was live after the latest collections, the last one last.
func percent(recent []uint64) int {
	live, least, most := max(recent[len(recent)-1], 1), slices.Min(recent), slices.Max(recent)
	// A peak that is far above the present is given back.
	goal := max(floor, least+min(headroom, least*usualPercent/100), min(most, 3*live)*(100+minPercent)/100)
	return min(int(100*goal/live)-100, maxPercent)
}
