-- +goose Up

-- The columns of requests and totals are those of requestlog.Fields. Times are Unix nanoseconds.
-- Opening the store copies the blobs of schema 4 into these tables, and then drops them.
ALTER TABLE requests RENAME TO old_requests;
ALTER TABLE totals RENAME TO old_totals;
DROP TABLE request_index;
DROP TABLE bucket_totals;

-- Each combination of the fields by which totals are kept, so that a request or a total needs only its id.
CREATE TABLE dimensions (
    id             INTEGER PRIMARY KEY,
    -- a hash of the fields, or NULL once one of them was erased
    digest         BLOB UNIQUE,
    -- the same combination without the key and its owner
    by_team        INTEGER,
    team           TEXT NOT NULL,
    team_alias     TEXT NOT NULL,
    organization   TEXT NOT NULL,
    model          TEXT NOT NULL,
    public_model   TEXT NOT NULL,
    provider       TEXT NOT NULL,
    service        TEXT NOT NULL,
    endpoint       TEXT NOT NULL,
    served         INTEGER NOT NULL,
    gateway        INTEGER NOT NULL,
    gateway_priced INTEGER NOT NULL,
    "key"          TEXT NOT NULL,
    key_alias      TEXT NOT NULL,
    key_owner      TEXT NOT NULL
) STRICT;

CREATE TABLE request_rows (
    ended_ns          INTEGER NOT NULL,
    ordinal           INTEGER NOT NULL,
    dimensions_id     INTEGER NOT NULL,
    started_ns        INTEGER NOT NULL,
    requests          INTEGER NOT NULL,
    failed            INTEGER NOT NULL,
    cache_hits        INTEGER NOT NULL,
    missing_usage     INTEGER NOT NULL,
    missing_successes INTEGER NOT NULL,
    flagged           INTEGER NOT NULL,
    input_tokens      INTEGER NOT NULL,
    cached_tokens     INTEGER NOT NULL,
    output_tokens     INTEGER NOT NULL,
    reasoning_tokens  INTEGER NOT NULL,
    gateway_nano_usd  INTEGER NOT NULL,
    gateway_zero      INTEGER NOT NULL,
    work_pairs        INTEGER NOT NULL,
    work_context      INTEGER NOT NULL,
    engine_us         INTEGER NOT NULL,
    call_us           INTEGER NOT NULL,
    queue_ns          INTEGER NOT NULL,
    first_token_ns    INTEGER NOT NULL,
    prefill_ns        INTEGER NOT NULL,
    decode_ns         INTEGER NOT NULL,
    per_token_ns      INTEGER NOT NULL,
    first_token_at_ns INTEGER NOT NULL,
    sequences         INTEGER NOT NULL,
    retried           INTEGER NOT NULL,
    -- a request that two engines served has a row for each, which also has the other's part
    is_prefill          INTEGER NOT NULL,
    other_input_tokens  INTEGER NOT NULL,
    other_cached_tokens INTEGER NOT NULL,
    other_output_tokens INTEGER NOT NULL,
    other_work_pairs    INTEGER NOT NULL,
    other_work_context  INTEGER NOT NULL,
    other_engine_us     INTEGER NOT NULL,
    other_service       TEXT NOT NULL,
    other_instance      TEXT NOT NULL,
    status            TEXT NOT NULL,
    waste             TEXT NOT NULL,
    usage             TEXT NOT NULL,
    end_user          TEXT NOT NULL,
    session           TEXT NOT NULL,
    instance          TEXT NOT NULL,
    trace_name        TEXT NOT NULL,
    error_type        TEXT NOT NULL,
    rule              TEXT NOT NULL,
    fault             TEXT NOT NULL,
    trace             BLOB NOT NULL,
    span              BLOB NOT NULL,
    response_id       TEXT NOT NULL,
    call_id           TEXT NOT NULL,
    litellm_trace_id  TEXT NOT NULL,
    -- JSON arrays, or NULL for none
    tags              TEXT,
    other_ids         TEXT,
    PRIMARY KEY (ended_ns, ordinal)
) STRICT, WITHOUT ROWID;

-- The requests added up at several grains and widths of time. Each pass adds what it changes.
CREATE TABLE total_rows (
    grain             INTEGER NOT NULL,
    seconds           INTEGER NOT NULL,
    -- the row's time, in units of those seconds
    slot              INTEGER NOT NULL,
    dimensions_id     INTEGER NOT NULL,
    requests          INTEGER NOT NULL,
    failed            INTEGER NOT NULL,
    cache_hits        INTEGER NOT NULL,
    missing_usage     INTEGER NOT NULL,
    missing_successes INTEGER NOT NULL,
    flagged           INTEGER NOT NULL,
    input_tokens      INTEGER NOT NULL,
    cached_tokens     INTEGER NOT NULL,
    output_tokens     INTEGER NOT NULL,
    reasoning_tokens  INTEGER NOT NULL,
    gateway_nano_usd  INTEGER NOT NULL,
    gateway_zero      INTEGER NOT NULL,
    work_pairs        INTEGER NOT NULL,
    work_context      INTEGER NOT NULL,
    engine_us         INTEGER NOT NULL,
    call_us           INTEGER NOT NULL,
    PRIMARY KEY (grain, seconds, slot, dimensions_id)
) STRICT, WITHOUT ROWID;

-- The settled cursor when a quarter's totals last changed.
CREATE TABLE revisions (
    quarter  INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL
) STRICT;

-- Inverted indexes from hashes to buckets, which are their rowids. FTS5 writes in sorted runs and merges them later,
-- where a B-tree of random hashes would rewrite a page for each.
CREATE VIRTUAL TABLE request_ids USING fts5(hashes, content='', contentless_delete=1, detail=none, tokenize=ascii);
CREATE VIRTUAL TABLE sighting_keys USING fts5(hashes, content='', contentless_delete=1, detail=none, tokenize=ascii);

-- Rates are for one unit, in 10^-12 of the currency, and -1 where there is none.
CREATE TABLE prices (
    model          TEXT NOT NULL,
    public_model   TEXT NOT NULL,
    provider       TEXT NOT NULL,
    service        TEXT NOT NULL,
    endpoint       TEXT NOT NULL,
    served         INTEGER NOT NULL,
    gateway_priced INTEGER NOT NULL,
    from_ns        INTEGER NOT NULL,
    until_ns       INTEGER NOT NULL,
    currency       TEXT NOT NULL,
    pool           TEXT NOT NULL,
    pricing        TEXT NOT NULL,
    input_rate     INTEGER NOT NULL,
    cached_rate    INTEGER NOT NULL,
    output_rate    INTEGER NOT NULL,
    pairs_rate     INTEGER NOT NULL,
    context_rate   INTEGER NOT NULL,
    engine_rate    INTEGER NOT NULL,
    call_rate      INTEGER NOT NULL,
    request_rate   INTEGER NOT NULL,
    gpu_hour_rate  INTEGER NOT NULL,
    PRIMARY KEY (model, public_model, provider, service, endpoint, served, gateway_priced, from_ns)
) STRICT, WITHOUT ROWID;

-- What was measured of each pool on each day, as JSON. saved rises with each change.
CREATE TABLE fits (
    pool  TEXT    NOT NULL,
    day   INTEGER NOT NULL,
    saved INTEGER NOT NULL,
    data  BLOB    NOT NULL,
    PRIMARY KEY (pool, day)
) STRICT;
CREATE INDEX fits_by_version ON fits (saved);
