package sqlite

import (
	"context"
	"database/sql"
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	// indexed is the last chunk whose keys are in the index.
	indexed records.Cursor = "indexed"
	// recentFrom is the first bucket that has indexed keys and bucket totals. Before it, reads scan.
	recentFrom records.Cursor = "recent_from"
	// recentBuckets is how far that lies before the newest request: more than the day that a cache hit looks back.
	recentBuckets = ledger.Bucket(2 * day / ledger.BucketWidth)
	hourOfBuckets = ledger.Bucket(time.Hour / ledger.BucketWidth)
)

// Lower case, so that no token is one of FTS5's operators.
var tokens = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)

// appendToken appends 40 bits of a hash as a word. Two keys that share them cost a needless read, and nothing else.
func appendToken(text []byte, hash uint64) []byte {
	return append(tokens.AppendEncode(text, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), hash)[:5]), ' ')
}

func (w *writer) indexIDs(ctx context.Context, derived ledger.Derived) error {
	var text []byte
	for _, hash := range derived.IDs {
		text = appendToken(text, uint64(hash))
	}
	return w.exec(ctx, `REPLACE INTO request_ids (rowid, hashes) VALUES (?, ?)`, derived.Bucket, string(text))
}

func (b backend) BucketsWithID(ctx context.Context, hash uint32) ([]int64, error) {
	return records.Numbers(ctx, b.Reader, `SELECT rowid FROM request_ids(?) ORDER BY rowid DESC`, string(appendToken(nil, uint64(hash))))
}

// indexKeys indexes anew the buckets of the chunks up to a position. It is done for a backlog, so that an acknowledgement need not wait for it.
func (w *writer) indexKeys(ctx context.Context, through ledger.Cursor) error {
	done, err := indexed.Read(ctx, w.tx)
	if err != nil {
		return err
	}
	buckets, err := records.Numbers(ctx, w.tx, `SELECT DISTINCT bucket FROM sighting_index WHERE seq > ? AND seq <= ? AND +bucket >= ? ORDER BY +bucket`, done, through, w.recent)
	if err != nil {
		return err
	}
	var text []byte
	var keys sql.RawBytes
	for _, bucket := range buckets {
		text = text[:0]
		err := w.eachRow(ctx, `SELECT keys FROM sighting_index WHERE bucket = ?`, []any{bucket}, []any{&keys}, func() error {
			for key := range ledger.EachKey(keys) {
				text = appendToken(text, uint64(key))
			}
			return nil
		})
		if err == nil {
			err = w.exec(ctx, `REPLACE INTO sighting_keys (rowid, hashes) VALUES (?, ?)`, bucket, string(text))
		}
		if err != nil {
			return err
		}
	}
	return indexed.Advance(ctx, w.tx, int64(through))
}

// keysPerLookup is about how many keys can be scanned in the time that the index takes for one.
const keysPerLookup = 2000

// Keys implements ledger.Store. It scans until the index would have been as quick, and looks the rest up there.
func (s *Store) Keys(ctx context.Context, first, last ledger.Bucket, named []match.Key, visit func(ledger.Bucket, []byte)) error {
	return records.InTransaction(ctx, s.Reader, func(tx *sql.Tx) error {
		recent, err := recentFrom.Read(ctx, tx)
		if err != nil {
			return err
		}
		const keysPerRow = 100 // what a row costs besides its keys
		var bucket ledger.Bucket
		var keys sql.RawBytes
		budget, finished := keysPerLookup*len(named), true
		err = records.EachRow(ctx, tx, `SELECT bucket, keys FROM sighting_index WHERE bucket BETWEEN ? AND ? ORDER BY bucket`,
			[]any{first, last}, []any{&bucket, &keys}, func() error {
				visit(bucket, keys)
				budget -= keysPerRow + len(keys)/ledger.KeyLen
				finished = budget > 0 || len(named) == 0 || bucket < ledger.Bucket(recent)
				return records.Until(finished, nil)
			})
		if err != nil || finished {
			return err
		}
		words := make([]string, len(named))
		for i, key := range named {
			words[i] = string(appendToken(nil, uint64(key)))
		}
		list, _ := json.Marshal(words) // texts always marshal
		var i int
		return records.EachRow(ctx, tx, `SELECT word.key, sighting_keys.rowid FROM json_each(?) AS word CROSS JOIN sighting_keys
			WHERE sighting_keys MATCH word.value AND sighting_keys.rowid BETWEEN ? AND ?`,
			[]any{string(list), bucket, last}, []any{&i, &bucket}, func() error { visit(bucket, ledger.PackKeys(named[i])); return nil })
	})
}

func (b backend) EngineKeys(ctx context.Context, first, last int64, named []match.Key, visit func(int64, []byte)) error {
	return b.Keys(ctx, ledger.Bucket(first), ledger.Bucket(last), named, func(bucket ledger.Bucket, keys []byte) { visit(int64(bucket), keys) })
}

// expireRecent gives up an hour of what only recent time has, once that is due.
func (w *writer) expireRecent(ctx context.Context) error {
	var oldest, newest ledger.Bucket
	totals := ` FROM total_rows WHERE ` + bucketsByKey.rows()
	err := w.tx.QueryRowContext(ctx, `SELECT coalesce((SELECT min(slot)`+totals+`), 0), coalesce((SELECT max(slot)`+totals+` AND slot <= ?), 0)`,
		ledger.BucketOf(time.Now().UnixNano())).Scan(&oldest, &newest)
	if err != nil || oldest+hourOfBuckets > newest-recentBuckets {
		return err
	}
	return w.dropRecent(ctx, oldest+hourOfBuckets)
}

func (w *writer) dropRecent(ctx context.Context, before ledger.Bucket) error {
	for _, statement := range []string{`DELETE FROM sighting_keys WHERE rowid < ?`, `DELETE FROM total_rows WHERE ` + bucketsByKey.rows() + ` AND slot < ?`} {
		if err := w.exec(ctx, statement, before); err != nil {
			return err
		}
	}
	return recentFrom.Advance(ctx, w.tx, int64(before))
}
