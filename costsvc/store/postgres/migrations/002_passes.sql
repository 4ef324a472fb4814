-- +goose Up

-- Under another name, so that a replica of an earlier release can still store sightings, and settle none.
ALTER TABLE gputoll.inbox RENAME pass TO claim;
UPDATE gputoll.inbox SET claim = NULL;

-- The passes that are under way, and the last few that have finished.
CREATE TABLE gputoll.passes (
    pass     bigint PRIMARY KEY,
    -- the last of its buckets, by which readers tell that a ClickHouse server has what it wrote
    bucket   bigint      NOT NULL,
    -- when another replica may take it over
    expires  timestamptz NOT NULL,
    -- whether its sightings are in ClickHouse
    moved    boolean     NOT NULL DEFAULT false,
    finished timestamptz
);

-- What was measured of each pool on each day, as JSON. saved rises with each change.
CREATE TABLE gputoll.fits (
    pool  text   NOT NULL,
    day   bigint NOT NULL,
    saved bigint NOT NULL,
    data  bytea  NOT NULL,
    PRIMARY KEY (pool, day)
);
CREATE INDEX fits_by_version ON gputoll.fits (saved);
