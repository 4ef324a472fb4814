package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/chunkdata"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
)

// Forget removes some end users, or some owners of keys, from all that is stored. It returns how many sightings had one.
// The requests and their figures stay.
func (l *Ledger) Forget(ctx context.Context, field *requestlog.Field, ids []string) (sightings int64, err error) {
	if err := l.await(AsOf(ctx, time.Now())); err != nil {
		return 0, err
	}
	var row requestlog.Row
	err = l.store.Log().RewriteSightings(ctx, func(data []byte) ([]byte, error) {
		all, err := Chunk{Data: data}.Sightings()
		before := sightings
		for _, s := range all {
			if row.Caller = s.Caller; slices.Contains(ids, *field.Text(&row)) {
				*field.Text(&row) = ""
				s.Caller = row.Caller
				sightings++
			}
		}
		if sightings == before {
			return nil, err
		}
		return chunkdata.Pack(all), nil
	})
	if err != nil {
		return 0, err
	}
	// A pass that read the sightings before they changed must have written its rows.
	if err := l.await(AsOf(ctx, time.Now())); err != nil {
		return 0, err
	}
	return sightings, l.store.Log().Erase(ctx, field, ids)
}
