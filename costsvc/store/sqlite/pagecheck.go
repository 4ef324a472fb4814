package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gputoll/gputoll/costsvc/store/records"
)

// sampledPages are spread evenly, so that a check costs the same for a file of any size.
const sampledPages = 32

// samplePages finds a file that was cut short. While the write-ahead log has the database's size, SQLite reads
// the missing pages as zeros, and a checkpoint may extend the file over them. So the file's size alone proves nothing.
func (s *Store) samplePages(ctx context.Context, file fs.FileInfo) error {
	conn, err := s.Reader.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Cached pages would hide what the file has.
	if _, err := conn.ExecContext(ctx, `PRAGMA shrink_memory`); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	var count, size int64
	if err := tx.QueryRowContext(ctx, `SELECT * FROM pragma_page_count, pragma_page_size`).Scan(&count, &size); err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	sample := []int64{file.Size()/size + 1}
	for i := range int64(sampledPages) {
		sample = append(sample, max(1, (count-1)*(i+1)/sampledPages))
	}
	lost, err := anyLost(ctx, tx, sample)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	if lost || file.Size()%size != 0 {
		return fmt.Errorf("%s is damaged, as a part of it is missing: stop gputoll and restore a backup", file.Name())
	}
	return nil
}

// anyLost reports whether one of the pages and the next are both in use and blank. One alone can be the end of a long value.
func anyLost(ctx context.Context, db records.Querier, pages []int64) (bool, error) {
	var blank []int64
	for _, page := range pages {
		var found int
		err := db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_dbpage WHERE pgno IN ($1, $1 + 1) AND data = zeroblob(length(data))`, page).Scan(&found)
		if err != nil {
			return false, err
		}
		if found == 2 {
			blank = append(blank, page)
		}
	}
	if len(blank) == 0 {
		return false, nil
	}
	err := eachFreePage(ctx, db, func(free int64) {
		blank = slices.DeleteFunc(blank, func(page int64) bool { return page == free || page+1 == free })
	})
	return len(blank) > 0, err
}

// eachFreePage visits the leaves of the free list: https://www.sqlite.org/fileformat.html#the_freelist.
func eachFreePage(ctx context.Context, db records.Querier, visit func(page int64)) error {
	var data []byte
	read := func(page int64) error {
		return db.QueryRowContext(ctx, `SELECT data FROM sqlite_dbpage WHERE pgno = $1`, page).Scan(&data)
	}
	word := func(i int64) int64 { return int64(binary.BigEndian.Uint32(data[4*i:])) }
	if err := read(1); err != nil {
		return err
	}
	// The header has the first trunk and the list's length, which ends a damaged list that loops.
	for trunk, left := word(8), word(9); trunk != 0 && left > 0; trunk = word(0) {
		if err := read(trunk); err != nil {
			return err
		}
		leaves := min(word(1), int64(len(data))/4-2)
		for i := range leaves {
			visit(word(2 + i))
		}
		left -= 1 + leaves
	}
	return nil
}
