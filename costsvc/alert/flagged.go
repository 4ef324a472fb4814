package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/words"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/advice"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Flagged checks the recent requests for RequestsFlagged.
func Flagged(usage *ledger.Ledger, tariff *pricing.Tariff, window time.Duration) Check {
	return Check{Name: "flags", Run: func(ctx context.Context, now time.Time, found *Findings) error {
		// A span that is on its way can still make up for what another lost.
		within := ledger.Range{From: now.Add(-lateness - window), To: now.Add(-lateness)}
		// The totals are cheap, but do not tell the flags apart.
		var unread int64
		if err := usage.Slices(ctx, tariff, ledger.Query{Range: within}, func(s ledger.Slice) { unread += s.Flagged }); err != nil || unread == 0 {
			return err
		}
		counts, latest := make(map[sighting.Fault]int64), make(map[sighting.Fault]sighting.Ref)
		err := usage.Each(ctx, within, sighting.ID{}, func(r *match.Request) bool {
			if r.Fault != "" {
				counts[r.Fault]++
				latest[r.Fault] = r.Ref
				unread--
			}
			return unread > 0
		})
		for _, flag := range advice.Flags {
			if n := counts[flag.Fault]; n > 0 {
				found.Raise(RequestsFlagged, Labels{Cause: string(flag.Fault)}, Warning,
					fmt.Sprintf("%s in the last %s %s. The latest is trace %s.", words.Plural(n, "call"), words.Brief(window), flag.Meaning, latest[flag.Fault].Trace), flag.Fix)
			}
		}
		return err
	}}
}
