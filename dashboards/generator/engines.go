package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/engine"
)

// figure returns the names that one engine has for something.
type figure func(*engine.Metrics) []string

func waiting(m *engine.Metrics) []string     { return m.Waiting }
func running(m *engine.Metrics) []string     { return m.Running }
func kvCache(m *engine.Metrics) []string     { return m.KVCache }
func inputTokens(m *engine.Metrics) []string { return []string{m.Input.Name + "_total"} }
func finished(m *engine.Metrics) []string    { return []string{m.Requests.Name + "_total"} }
func preemptions(m *engine.Metrics) []string { return []string{m.Preemptions.Name + "_total"} }

// engineNames matches a figure under all the names of all engines.
func engineNames(f figure) string {
	var names []string
	for _, e := range engine.Serving() {
		names = append(names, e.Metrics.Names(f(&e.Metrics)...)...)
	}
	return `__name__=~"` + strings.ReplaceAll(strings.Join(names, "|"), ":", "[:_]") + `"`
}

func ofEngines(f figure) string { return "{" + engineNames(f) + `, job=~"$engine_job"}` }

// perReplica merges a gauge's data-parallel ranks, each counted once whatever other labels or names repeat it.
func perReplica(merge string, f figure) string {
	replica := slices.Concat([]string{"instance", engine.ModelLabel}, engine.ReplicaLabels)
	rank := slices.Clone(replica)
	for _, e := range engine.Serving() {
		rank = append(rank, e.Metrics.RankLabel)
	}
	return fmt.Sprintf("%s by (%s) (max by (%s) (%s))", merge, strings.Join(replica, ", "), strings.Join(rank, ", "), ofEngines(f))
}
