package spendlog

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Destination is the cost service that an import fills.
type Destination interface {
	SendSightings(ctx context.Context, sightings []*sighting.Sighting) error
	// MarkObserved refuses time whose requests were pruned. With an empty range it only checks.
	MarkObserved(ctx context.Context, within ledger.Range) error
}

// Progress is how far an import has come.
type Progress struct {
	// Total is the number of rows in the range when the import began.
	Total int64 `json:"total_rows"`
	Read  int64 `json:"read_rows"`
	// Sent leaves out the rows that are no model calls.
	Sent int64 `json:"sent_rows"`
	// First and Last are the starts of the first and the last row that were sent. The time between counts as observed.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Import sends the rows that started in a range, oldest first, and reports after each page.
// What it returns is durable, also with an error.
func Import(ctx context.Context, table Table, to Destination, within ledger.Range, report func(Progress)) (Progress, error) {
	var progress Progress
	if err := to.MarkObserved(ctx, ledger.Range{From: within.From, To: within.From}); err != nil {
		return progress, err
	}
	counts, err := table.Count(ctx, within)
	if err != nil {
		return progress, err
	}
	for _, rows := range counts {
		progress.Total += rows
	}
	report(progress)
	err = table.Read(ctx, within, func(rows []Row) error {
		next := progress
		if next.Read == 0 {
			next.First, next.Last = rows[0].Start, rows[0].Start
		}
		observed := ledger.Range{From: next.Last, To: rows[len(rows)-1].Start.Add(time.Nanosecond)}
		sightings := Sightings(rows)
		if err := to.SendSightings(ctx, sightings); err != nil {
			return err
		}
		// Time is marked only once its rows are in, so that an interrupted import shows no false idle hours.
		if err := to.MarkObserved(ctx, observed); err != nil {
			return err
		}
		next.Read, next.Sent, next.Last = next.Read+int64(len(rows)), next.Sent+int64(len(sightings)), rows[len(rows)-1].Start
		progress = next
		report(progress)
		return nil
	})
	return progress, err
}
