// Package sqlite is the embedded store: one file, no server and no cgo.
//
// Rows hold a batch or a bucket each, not a request each. That is what lets a
// pure-Go SQLite keep up with thousands of requests a second.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

//go:embed migrations
var migrations embed.FS

// Store implements store.Store, for one process.
type Store struct {
	records.Tables
	lease.InMemory
}

// Open opens or creates the database and brings it to this release's schema.
// Commits wait for the disk: the collector lets go of sightings once they are acknowledged.
func Open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := func(options string) string {
		return (&url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&" + options}).String()
	}
	s := &Store{}
	if s.Writer, err = sql.Open("sqlite", source("_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate")); err != nil {
		return nil, err
	}
	s.Writer.SetMaxOpenConns(1) // so that writers queue here rather than on SQLite's lock
	if s.Reader, err = sql.Open("sqlite", source("_pragma=query_only(1)")); err != nil {
		return nil, errors.Join(err, s.Writer.Close())
	}
	if err := s.Migrate(ctx, goose.DialectSQLite3, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.Reader.Close(), s.Writer.Close()) }
