package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/internal/passes"
)

// guard makes conditions that fail a query on a server that lacks what the latest passes wrote.
// They are part of the query because the next one may reach another server.
type guard []passes.Witness

func (d *Database) guard(ctx context.Context) (guard, error) {
	state, err := d.order.State(ctx)
	return state.Witnesses, err
}

const lagging = "this server lacks usage that gputoll has written: it is a replica that lags, another database or a restored backup"

// require wants a row at each witness's place that is at least, or exactly, as new as its pass.
func (g guard) require(table, column string, place func(ledger.Bucket) int64, comparison string, unfinishedToo bool) string {
	var places []int64
	var found []string
	for _, w := range g {
		if w.Finished || unfinishedToo {
			places = append(places, place(w.Bucket))
			found = append(found, fmt.Sprintf("countIf(%s = %d AND pass %s %d) > 0", column, place(w.Bucket), comparison, w.Pass))
		}
	}
	if len(found) == 0 {
		return "true"
	}
	return fmt.Sprintf("(SELECT throwIf(NOT (%s), '%s') FROM %s %s IN %s) = 0", strings.Join(found, " AND "), lagging, table, column, list(places))
}

func itself(b ledger.Bucket) int64 { return int64(b) }

func (g guard) sightings() string {
	return g.require("gputoll_sightings WHERE", "bucket", itself, "=", true)
}

func (g guard) requests() string {
	return g.require("gputoll_request_rows WHERE NOT is_request AND", "ended_ns", ledger.Bucket.Start, ">=", false)
}

func (g guard) buckets() string {
	return g.require("gputoll_bucket_totals WHERE", "bucket", itself, ">=", false)
}

func (g guard) quarters() string {
	return g.require("gputoll_totals WHERE grain = 0 AND", "quarter", ledger.Bucket.Quarter, ">=", false)
}
