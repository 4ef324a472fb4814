// Package ledger derives requests from sightings and adds them up.
//
// Sightings are facts and are only ever appended. Requests are a pure function
// of them, stored as rows and replaced a time bucket at a time, so order, repeats and
// restarts do not change the result. The ledger holds tokens; prices are applied on reading.
package ledger

import (
	"context"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/internal/model/match"
)

// BucketWidth is the time that one bucket covers. Stores depend on it, and it must exceed twice match.Near.
const BucketWidth = requestlog.BucketWidth

// Quarter is the time that one stored total covers. Every time zone's midnight falls on one.
const Quarter = requestlog.Quarter

// Bucket numbers the stretches of BucketWidth since 1970.
type Bucket int64

// BucketOf returns the bucket of a time in Unix nanoseconds.
func BucketOf(unixNano int64) Bucket { return Bucket(unixNano / int64(BucketWidth)) }

// Start is the bucket's first instant in Unix nanoseconds.
func (b Bucket) Start() int64 { return int64(b) * int64(BucketWidth) }

// Quarter numbers the stretch of Quarter that holds the bucket.
func (b Bucket) Quarter() int64 { return b.Start() / int64(Quarter) }

// QuarterOf numbers the stretches of Quarter since 1970.
func QuarterOf(at time.Time) int64 { return at.UnixNano() / int64(Quarter) }

// QuarterStart is the inverse of QuarterOf.
func QuarterStart(quarter int64) time.Time { return time.Unix(0, quarter*int64(Quarter)) }

// Cursor is a position in an order that the store keeps. It is above zero.
type Cursor int64

// Backlog is the chunks that are settled together: those whose Position is past After, up to and including Through.
type Backlog struct {
	After, Through Cursor
	// Buckets are theirs, in order.
	Buckets []Bucket
	// Chunks are all of them by bucket, if the store has them at hand. They are then not read again.
	Chunks map[Bucket][]Chunk
	// Listing has all of them without Keys and Data, from a store that one process settles. Settle then takes any position past After.
	Listing []Chunk
}

// Visitor is given one bucket's requests after another, until it returns false or an error. It must not keep the bytes.
type Visitor func(Packed) (more bool, err error)

// Store keeps sightings and what was derived from them. It holds no business rule.
// Other modules can wrap a Store, and cannot write one: its methods name internal types.
type Store interface {
	lease.Store

	// Log answers questions about the requests.
	Log() *requestlog.Log

	// Append stores chunks durably. It need not notice repeats.
	Append(ctx context.Context, chunks []Chunk) error
	// Unsettled returns where the oldest and the newest unsettled chunks stand in the order of arrival, or zeros.
	Unsettled(ctx context.Context) (oldest, newest Cursor, err error)
	// Backlog returns about limit of the oldest unsettled sightings. It has no buckets when all are settled, or others are settling them.
	// The sightings are the caller's to settle until it has, or the context ends.
	Backlog(ctx context.Context, limit int) (Backlog, error)
	// Chunks returns those of the buckets, up to and including a Position.
	Chunks(ctx context.Context, buckets []Bucket, through Cursor) ([]Chunk, error)
	// Keys visits the Keys of the chunks from one bucket to another, both included. visit must not keep the bytes.
	// If any keys are named, it may leave out all others, and the chunks that no Backlog has returned yet.
	Keys(ctx context.Context, first, last Bucket, named []match.Key, visit func(Bucket, []byte)) error
	// Settle replaces the requests of whole buckets and ends the backlog. After an error the same backlog is due again.
	Settle(ctx context.Context, buckets []Derived, through Cursor) error

	// Extent returns a range that covers all requests. It is empty when there are none.
	Extent(ctx context.Context) (Range, error)
	// Totals adds up the requests that ended in the range. In pruned time a bound moves back to its quarter.
	Totals(ctx context.Context, within Range, grain Grain) (Totals, error)
	// Requests visits the buckets from one to another, both included, in order.
	Requests(ctx context.Context, first, last Bucket, visit Visitor) error
	// RequestsWithID visits at least the buckets that have the hash among their IDs, newest first.
	RequestsWithID(ctx context.Context, id IDHash, visit Visitor) error
	// Revision rises whenever the totals in the range change.
	Revision(ctx context.Context, within Range) (Cursor, error)

	// MarkObserved records that gputoll was watching during the quarters that the range touches.
	MarkObserved(ctx context.Context, within Range) error
	// Observed returns the starts of the quarters in the range that were marked or have requests, in order.
	Observed(ctx context.Context, within Range) ([]time.Time, error)

	// Prune gives up the sightings and requests of whole quarters before a time, and keeps the totals.
	// The store may take a while to remove them, so the ledger does not read before Pruned.
	Prune(ctx context.Context, before time.Time) error
	// Pruned returns the end of the last quarter that lost its requests, or the start of 1970.
	Pruned(ctx context.Context) (time.Time, error)
}
