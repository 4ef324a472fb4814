-- +goose Up

-- Blobs named "data" are zstd-compressed records in the format of internal/disk/wire.
-- Keys are 64-bit hashes and ids 32-bit ones. They stand apart from the data so that a scan reads few pages.

-- One row for each appended batch and bucket.
CREATE TABLE sighting_index (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    bucket INTEGER NOT NULL,
    count  INTEGER NOT NULL,
    keys   BLOB    NOT NULL
) STRICT;
CREATE INDEX sighting_index_by_bucket ON sighting_index (bucket);

CREATE TABLE sightings (
    seq  INTEGER PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE request_index (
    bucket INTEGER PRIMARY KEY,
    ids    BLOB NOT NULL
) STRICT;

CREATE TABLE requests (
    bucket INTEGER PRIMARY KEY,
    data   BLOB NOT NULL
) STRICT;

-- A bucket's requests added up at the finest grain. Alerts read the last minutes from these, again and again.
CREATE TABLE bucket_totals (
    bucket INTEGER PRIMARY KEY,
    data   BLOB NOT NULL
) STRICT;

-- Every time zone's midnight falls on a quarter of an hour.
CREATE TABLE totals (
    grain   INTEGER NOT NULL,
    quarter INTEGER NOT NULL,
    -- the settled cursor when the row last changed
    revision INTEGER NOT NULL,
    data    BLOB    NOT NULL,
    PRIMARY KEY (grain, quarter)
) STRICT;

CREATE TABLE cursors (
    name     TEXT PRIMARY KEY,
    position INTEGER NOT NULL
) STRICT;
INSERT INTO cursors VALUES ('settled', 0), ('pruned', 0);
