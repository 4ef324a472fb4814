//go:build profile

// Command profiled is gputoll with a profiler. It writes cpu.pprof, and heap.pprof at the heap's peak.
package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"runtime/metrics"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/cli"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var cpu bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return err
	}
	heap := make(chan []byte, 1)
	go func() { heap <- peakHeap(ctx) }()
	err := cli.NewCommand().ExecuteContext(ctx)
	stop()
	pprof.StopCPUProfile()
	return errors.Join(err, os.WriteFile("cpu.pprof", cpu.Bytes(), 0o600), os.WriteFile("heap.pprof", <-heap, 0o600))
}

func peakHeap(ctx context.Context) []byte {
	var profile bytes.Buffer
	var peak uint64
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		select {
		case <-ctx.Done():
			return profile.Bytes()
		case <-time.After(200 * time.Millisecond):
		}
		if metrics.Read(live); live[0].Value.Uint64() > peak {
			peak = live[0].Value.Uint64()
			profile.Reset()
			_ = pprof.Lookup("heap").WriteTo(&profile, 0) // a buffer does not fail
		}
	}
}
