// Package sqlite is the embedded store: one file, no server and no cgo.
//
// Requests and totals are rows. Sightings stay packed, a batch to a row, which is what
// lets a pure-Go SQLite acknowledge thousands of requests a second.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/internal/logreader"
	"github.com/gputoll/gputoll/costsvc/store/records"
)

//go:embed migrations
var migrations embed.FS

// The limit lets the write-ahead log shrink again after a large transaction.
const writerOptions = "_pragma=auto_vacuum(INCREMENTAL)&_pragma=journal_mode(WAL)&_pragma=journal_size_limit(16777216)&_pragma=synchronous(FULL)&_txlock=immediate"

// Store implements store.Store, for one process.
type Store struct {
	records.Tables
	lease.InMemory
	logreader.Methods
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
	s.Methods = logreader.New(backend{s}, dialect)
	if s.Writer, err = sql.Open("sqlite", source(writerOptions)); err != nil {
		return nil, err
	}
	s.Writer.SetMaxOpenConns(1) // so that writers queue here rather than on SQLite's lock
	if s.Reader, err = sql.Open("sqlite", source("_pragma=query_only(1)")); err != nil {
		return nil, errors.Join(err, s.Writer.Close())
	}
	migrate := func(ctx context.Context) error { return s.Migrate(ctx, goose.DialectSQLite3, migrations) }
	// Sorting and VACUUM need room, which a container's /tmp may take from memory. The setting is the whole process's.
	spillBeside := func(ctx context.Context) error {
		_, err := s.Writer.ExecContext(ctx, `PRAGMA temp_store_directory = '`+strings.ReplaceAll(filepath.Dir(path), "'", "''")+`'`)
		return err
	}
	for _, step := range []func(context.Context) error{spillBeside, migrate, s.fillSummaries, s.upgrade, s.createViews, s.enableShrinking} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
		}
	}
	return s, nil
}

// enableShrinking rewrites, once, a file that was made without auto_vacuum.
func (s *Store) enableShrinking(ctx context.Context) error {
	var mode int
	if err := s.Writer.QueryRowContext(ctx, `PRAGMA auto_vacuum`).Scan(&mode); err != nil || mode != 0 {
		return err
	}
	if err := s.vacuum(ctx); err != nil {
		slog.WarnContext(ctx, "Could not rewrite the ledger, which needs twice its size free. It reuses freed space, and gives none back until a start succeeds in this", "error", err)
	}
	return nil
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.Reader.Close(), s.Writer.Close()) }
