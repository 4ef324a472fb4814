-- Each statement must be safe to repeat, as ClickHouse has no transactions.
-- A pass is one settling. Its number is the version of all that it writes, and a pass that is repeated writes the same rows.
-- Columns named "data" are zstd-compressed records in the format of internal/disk/wire.

-- One row for each batch and bucket of five seconds.
CREATE TABLE IF NOT EXISTS gputoll_sightings {{on_cluster}} (
    bucket Int64,
    pass   Int64,
    seq    Int64,
    count  Int64,
    keys   String CODEC(NONE),
    data   String CODEC(NONE)
) {{replacing "pass"}}
PARTITION BY toYYYYMM(toDateTime(bucket * 5, 'UTC')) ORDER BY (bucket, pass, seq)
{{settings}}, {{template "large_rows"}};

-- The sightings' keys once more, for finding a few of them in a long time. A lookup reads a granule of each part, hence days.
CREATE TABLE IF NOT EXISTS gputoll_keys {{on_cluster}} (
    key    UInt64 CODEC(Delta, LZ4),
    bucket Int64 CODEC(T64, LZ4)
) {{replacing "bucket"}}
PARTITION BY toYYYYMMDD(toDateTime(bucket * 5, 'UTC')) ORDER BY (key, bucket)
{{settings}}, index_granularity = 1024, min_compress_block_size = 8192;

-- One row for each bucket, so that its requests and their totals are replaced together.
CREATE TABLE IF NOT EXISTS gputoll_requests {{on_cluster}} (
    bucket Int64,
    pass   Int64,
    count  Int64,
    ids    Array(UInt32) CODEC(NONE),
    data   String CODEC(NONE),
    {{template "totals"}},
    INDEX by_id ids TYPE bloom_filter(0.001) GRANULARITY 1
) {{replacing "pass"}}
PARTITION BY toYYYYMM(toDateTime(bucket * 5, 'UTC')) ORDER BY bucket
{{settings}}, {{template "large_rows"}};

-- One row for each grain and quarter of an hour, added up anew from the buckets. It outlives them.
CREATE TABLE IF NOT EXISTS gputoll_totals {{on_cluster}} (
    grain   Int64,
    quarter Int64,
    pass    Int64,
    {{template "totals"}}
) {{replacing "pass"}}
PARTITION BY toYYYYMM(toDateTime(quarter * 900, 'UTC')) ORDER BY (grain, quarter)
{{settings}}, {{template "large_rows"}};

{{- define "large_rows"}}index_granularity = 128, index_granularity_bytes = 1048576{{end}}
{{- define "totals"}}totals Nested(
        team LowCardinality(String), team_alias LowCardinality(String),
        model LowCardinality(String), public_model LowCardinality(String), provider LowCardinality(String), service LowCardinality(String),
        key LowCardinality(String), key_alias LowCardinality(String), key_owner LowCardinality(String),
        served Bool, gateway_priced Bool, gateway Bool,
        requests Int64, failed Int64, cache_hits Int64, missing_usage Int64, missing_successes Int64, flagged Int64,
        input_tokens Int64, cached_tokens Int64, output_tokens Int64, reasoning_tokens Int64, gateway_nano_usd Int64, gateway_zero Int64
    ){{end}}
