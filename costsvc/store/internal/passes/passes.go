// Package passes is what ClickHouse, which has the ledger, must know of PostgreSQL, which orders its changes.
package passes

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Witness is one bucket that a pass wrote. A server that lacks it lags.
type Witness struct {
	Pass   ledger.Cursor
	Bucket ledger.Bucket
	// Finished is set once the pass's requests and totals are written. Until then only its sightings are.
	Finished bool
}

// State is what a read of ClickHouse has to respect.
type State struct {
	// Pruned is the first bucket that is kept.
	Pruned ledger.Bucket
	// Witnesses are those of the latest passes.
	Witnesses []Witness
}

// Order gives the state, and numbers that rise across all replicas.
type Order struct {
	State func(context.Context) (State, error)
	Next  func(context.Context) (ledger.Cursor, error)
	// ClosedMonths is that of requestlog.Backend.
	ClosedMonths func(context.Context) ([]string, error)
}

// Unshared is the order of a ClickHouse that one process has to itself.
var Unshared = Order{
	State: func(context.Context) (State, error) { return State{}, nil },
	Next:  func(context.Context) (ledger.Cursor, error) { return ledger.Cursor(time.Now().UnixMicro()), nil },

	ClosedMonths: func(context.Context) ([]string, error) { return nil, nil },
}

// Queue is PostgreSQL's side of a pass, between its claim and its end.
type Queue interface {
	State(ctx context.Context) (State, error)
	// Unmoved returns the passes up to one whose sightings may not be in ClickHouse yet, in order.
	Unmoved(ctx context.Context, through ledger.Cursor) ([]ledger.Cursor, error)
	Chunks(ctx context.Context, pass ledger.Cursor) ([]ledger.Chunk, error)
	MarkMoved(ctx context.Context, pass ledger.Cursor) error
	// Hold keeps other replicas from taking a pass over for a time.
	Hold(ctx context.Context, pass ledger.Cursor, term time.Duration) error
}
