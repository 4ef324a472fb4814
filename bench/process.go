package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a program under measurement.
type process struct {
	name string
	cmd  *exec.Cmd
}

// usage is what the kernel has counted for a process.
type usage struct {
	cpu     time.Duration
	peakMiB float64
}

func start(ctx context.Context, name, program string, env []string, args ...string) (*process, error) {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // the binaries that make built
	cmd.Env, cmd.Stderr = slices.Concat(os.Environ(), []string{"GOGC=", "GOMEMLIMIT="}, env), os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return &process{name, cmd}, cmd.Start()
}

// usage reads Linux's /proc.
func (p *process) usage() (u usage, err error) {
	const tick, userField, systemField = 10 * time.Millisecond, 11, 12
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return u, err
	}
	_, afterName, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(afterName)[userField : systemField+1] {
		ticks, err := strconv.Atoi(field)
		if err != nil {
			return u, err
		}
		u.cpu += time.Duration(ticks) * tick
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return u, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &u.peakMiB); err != nil {
		return u, fmt.Errorf("%s has no peak memory; has it exited? %w", p.name, err)
	}
	u.peakMiB /= 1024
	return u, nil
}
