// Command bench measures gputoll against the stock Collector, as whole processes on loopback.
// Run it from the repository's root, on Linux. docs/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gputoll/gputoll/internal/model/sampling"
)

type options struct {
	bin, loads, subjects string
	duration, call, slow time.Duration
	rate                 float64
	overlap              bool
}

// row is the measurement of one process under one load.
type row struct {
	load, process string
	sent
	usage
	requests, exported int
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "directory of the binaries")
	flag.StringVar(&o.loads, "loads", "chat,agents", "loads to play")
	flag.StringVar(&o.subjects, "subjects", "floor,stock,paced,otelcol,run", "what to measure; also profile, which is run with a profiler")
	flag.DurationVar(&o.duration, "duration", time.Minute, "length of each load")
	flag.DurationVar(&o.call, "call", 0, "time to add to each call, whose first spans then arrive that much earlier")
	flag.DurationVar(&o.slow, "slow", *sampling.DefaultPolicy().Slow.Duration, "sampling.slow.duration, which only run and profile take")
	flag.Float64Var(&o.rate, "rate", 0, "requests per second, in place of the load's own")
	flag.BoolVar(&o.overlap, "overlap", false, "start the next subject while the last one drains: faster and noisier")
	flag.Parse()
	debug.SetGCPercent(400) // the generator shares the cores with what it measures
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	rows, err := run(ctx, o)
	stop()
	printTable(rows)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (rows []row, err error) {
	type outcome struct {
		rows []row
		err  error
	}
	if o.rate < 0 || o.duration <= 0 || o.call < 0 {
		return nil, errors.New("-rate, -duration and -call must be positive")
	}
	var chosen []load
	for name := range strings.SplitSeq(o.loads, ",") {
		i := slices.IndexFunc(loads, func(l load) bool { return l.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown load %q", name)
		}
		chosen = append(chosen, loads[i])
	}
	var outcomes []chan outcome
	for _, l := range chosen {
		l.rate = cmp.Or(o.rate, l.rate)
		t, err := newTraffic(l, o.duration, o.call, o.slow)
		if err != nil {
			return nil, err
		}
		for name := range strings.SplitSeq(o.subjects, ",") {
			fmt.Fprintf(os.Stderr, "%s: %v requests/s for %s to %s\n", l.name, l.rate, o.duration, name)
			done, next := make(chan outcome, 1), make(chan struct{}, 2)
			outcomes = append(outcomes, done)
			go func() {
				rows, err := measure(ctx, name, l, t, o, func() {
					if o.overlap {
						next <- struct{}{}
					}
				})
				if err != nil {
					err = fmt.Errorf("%s, %s: %w", l.name, name, err)
				}
				done <- outcome{rows, err}
				next <- struct{}{}
			}()
			<-next
		}
	}
	for _, done := range outcomes {
		outcome := <-done
		rows, err = append(rows, outcome.rows...), errors.Join(err, outcome.err)
	}
	return rows, err
}

// measure counts from the subject's readiness until all has drained. It calls loaded when the last export has been sent.
func measure(ctx context.Context, name string, l load, t *traffic, o options, loaded func()) (rows []row, err error) {
	s, err := startSubject(ctx, name, l, o)
	defer s.close()
	if err != nil {
		return nil, err
	}
	before, err := s.usages()
	if err != nil {
		return nil, err
	}
	result, err := t.send(ctx, s.otlpURL)
	if err != nil {
		return nil, err
	}
	loaded()
	if err := s.drain(ctx, t); err != nil {
		return nil, err
	}
	after, err := s.usages()
	if err != nil {
		return nil, err
	}
	exported := 0
	for _, r := range t.requests {
		if s.sink != nil && s.sink.trace(r.traceID(gatewayTrace)).spans > 0 {
			exported++
		}
	}
	for i, p := range s.processes {
		rows = append(rows, row{l.name, p.name, result, usage{after[i].cpu - before[i].cpu, after[i].peakMiB}, len(t.requests), exported})
	}
	return rows, s.check(ctx, t)
}

func printTable(rows []row) {
	perRequest := func(r row) float64 { return float64(r.cpu.Microseconds()) / float64(r.requests) }
	fmt.Println("| Load | Process | CPU per request | of stock | Peak memory | of stock | Requests | Kept | Refused | Sender behind |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, r := range rows {
		var cpu, memory string
		if i := slices.IndexFunc(rows, func(peer row) bool { return peer.load == r.load && peer.process == "stock" }); i >= 0 {
			cpu, memory = fmt.Sprintf("%.2f", perRequest(r)/perRequest(rows[i])), fmt.Sprintf("%.2f", r.peakMiB/rows[i].peakMiB)
		}
		fmt.Printf("| %s | %s | %.0f µs | %s | %.0f MiB | %s | %d | %.1f%% | %d | %.1f s |\n", r.load, r.process, perRequest(r), cpu, r.peakMiB, memory,
			r.requests, 100*float64(r.exported)/float64(r.requests), r.refused, r.behind.Seconds())
	}
}
