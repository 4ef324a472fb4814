-- +goose Up

-- The audit trail: every close, reopening, invoice, withdrawal and adjustment, as JSON. Rows are only added.
CREATE TABLE book_entries (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    month TEXT NOT NULL,
    data  TEXT NOT NULL
) STRICT;
CREATE INDEX book_entries_by_month ON book_entries (month, seq);

-- What statements held of a month until it was reopened.
CREATE TABLE reopened_statements (
    month    TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    format   TEXT    NOT NULL,
    data     BLOB    NOT NULL,
    PRIMARY KEY (month, revision, format)
) STRICT;
