-- +goose Up

-- The requests added up by replica, status and outcome. Unlike total_rows, these are pruned with the requests.
-- Where anonymous is set, they are not told apart by caller, and dimensions_id is the first that has their subject.
CREATE TABLE outcome_rows (
    anonymous         INTEGER NOT NULL,
    seconds           INTEGER NOT NULL,
    slot              INTEGER NOT NULL,
    dimensions_id     INTEGER NOT NULL,
    instance          TEXT NOT NULL,
    status            TEXT NOT NULL,
    waste             TEXT NOT NULL,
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
    PRIMARY KEY (anonymous, seconds, slot, dimensions_id, instance, status, waste)
) STRICT, WITHOUT ROWID;

CREATE INDEX dimensions_by_subject ON dimensions (model, public_model, provider, service, endpoint, served, gateway_priced);

-- A zone map: for each 15 s, at least the highest of each of requestlog.Peaks. Lists skip the slots that cannot hold what they seek.
CREATE TABLE request_peaks (
    slot              INTEGER PRIMARY KEY,
    peak_duration     INTEGER NOT NULL,
    peak_first_token  INTEGER NOT NULL,
    peak_queue        INTEGER NOT NULL,
    peak_tokens       INTEGER NOT NULL,
    peak_input        INTEGER NOT NULL,
    peak_cached       INTEGER NOT NULL,
    peak_output       INTEGER NOT NULL,
    peak_pairs        INTEGER NOT NULL,
    peak_context      INTEGER NOT NULL,
    peak_engine       INTEGER NOT NULL,
    peak_call         INTEGER NOT NULL,
    peak_request      INTEGER NOT NULL,
    negated_duration    INTEGER NOT NULL,
    negated_first_token INTEGER NOT NULL,
    negated_queue       INTEGER NOT NULL,
    negated_tokens      INTEGER NOT NULL,
    negated_weighted_2  INTEGER NOT NULL,
    negated_weighted_8  INTEGER NOT NULL,
    negated_weighted_32 INTEGER NOT NULL
) STRICT;

-- Only a query that repeats the condition can use this, so no GROUP BY walks the table in its order.
CREATE INDEX request_rows_by_end_user ON request_rows (end_user, ended_ns) WHERE end_user <> '';

ALTER TABLE request_rows ADD COLUMN other_call_us INTEGER NOT NULL DEFAULT 0;

-- Opening the store fills the summaries from the requests that it already has, and then drops this table.
CREATE TABLE summaries_due (unused INTEGER) STRICT;
