package metrics

import (
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/internal/model/advice"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// logInterval is the least time between two log lines about one flag.
const logInterval = 10 * time.Minute

// flags counts the flagged requests.
type flags map[sighting.Fault]*flagCount

type flagCount struct {
	requests int64
	logged   time.Time
}

func newFlags() flags {
	f := flags{sighting.FaultTokens: {}, sighting.FaultCached: {}}
	for _, flag := range advice.Flags {
		f[flag.Fault] = &flagCount{}
	}
	return f
}

func (f flags) add(r *match.Request, logger *slog.Logger) {
	count := f[r.Fault]
	if count == nil {
		return
	}
	count.requests++
	i := slices.IndexFunc(advice.Flags, func(flag advice.Flag) bool { return flag.Fault == r.Fault })
	if i >= 0 && time.Since(count.logged) >= logInterval {
		count.logged = time.Now()
		logger.Warn("A call "+advice.Flags[i].Meaning, "flag", string(r.Fault), "trace_id", r.Trace.String(), "total", count.requests, "fix", advice.Flags[i].Fix)
	}
}

func (f flags) collect(out chan<- prometheus.Metric) {
	for fault, count := range f {
		out <- counter(flaggedDesc, float64(count.requests), string(fault))
	}
}
