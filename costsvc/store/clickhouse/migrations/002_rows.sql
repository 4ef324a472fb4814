-- The columns of requests and totals are those of requestlog.Fields. Times are Unix nanoseconds.
-- Opening the store copies the blobs of gputoll_requests into these tables, and then drops it.

-- One row for each request, and a marker for each bucket, which is written with them and supersedes the bucket's earlier rows.
-- Merges drop the earlier rows of requests that are still there. Readers pass over the rest: they want the version of the latest marker.
CREATE TABLE IF NOT EXISTS gputoll_request_rows {{on_cluster}} {{block "requests" .}}(
    is_request        Bool,
    pass              Int64,
    -- random, so that it also tells two attempts at one pass apart
    version           UInt64,
    ended_ns          Int64 CODEC(Delta, LZ4),
    ended             DateTime64(3, 'UTC') MATERIALIZED fromUnixTimestamp64Milli(intDiv(ended_ns, 1000000), 'UTC') CODEC(Delta, LZ4),
    ordinal           Int64,
    started_ns        Int64 CODEC(Delta, LZ4),
    team              LowCardinality(String),
    team_alias        LowCardinality(String),
    organization      LowCardinality(String),
    model             LowCardinality(String),
    public_model      LowCardinality(String),
    provider          LowCardinality(String),
    service           LowCardinality(String),
    endpoint          LowCardinality(String),
    served            Bool,
    gateway           Bool,
    gateway_priced    Bool,
    key               LowCardinality(String),
    key_alias         LowCardinality(String),
    key_owner         LowCardinality(String),
    trace             String,
    span              String,
    response_id       String,
    call_id           String,
    litellm_trace_id  String,
    other_ids         Array(String),
    end_user          String,
    session           String,
    trace_name        String,
    tags              Array(String),
    instance          LowCardinality(String),
    status            LowCardinality(String),
    waste             LowCardinality(String),
    error_type        LowCardinality(String),
    retried           Bool,
    rule              LowCardinality(String),
    usage             LowCardinality(String),
    fault             LowCardinality(String),
    queue_ns          Int64,
    first_token_ns    Int64,
    prefill_ns        Int64,
    decode_ns         Int64,
    per_token_ns      Int64,
    first_token_at_ns Int64,
    is_prefill          Bool,
    other_service       LowCardinality(String),
    other_instance      LowCardinality(String),
    other_input_tokens  Int64,
    other_cached_tokens Int64,
    other_output_tokens Int64,
    other_work_pairs    Int64,
    other_work_context  Int64,
    other_engine_us     Int64,
    other_call_us       Int64,
    sequences           Int64,
    requests          Int64,
    failed            Int64,
    cache_hits        Int64,
    missing_usage     Int64,
    missing_successes Int64,
    flagged           Int64,
    input_tokens      Int64,
    cached_tokens     Int64,
    output_tokens     Int64,
    reasoning_tokens  Int64,
    gateway_nano_usd  Int64,
    gateway_zero      Int64,
    work_pairs        Int64,
    work_context      Int64,
    engine_us         Int64,
    call_us           Int64,
    INDEX by_time ended TYPE minmax GRANULARITY 1
) {{replacing "pass"}}
PARTITION BY toYYYYMM(ended) ORDER BY (is_request, ended_ns, ordinal)
{{settings}}{{end}};

-- One in 64 of those requests once more, without the markers, so that a sample need not read every granule.
CREATE TABLE IF NOT EXISTS gputoll_request_sample {{on_cluster}} {{template "requests"}};

-- The hashes of the requests' ids, with every bucket in which each has stood.
CREATE TABLE IF NOT EXISTS gputoll_request_ids {{on_cluster}} (
    hash   UInt32 CODEC(Delta, LZ4),
    bucket Int64 CODEC(T64, LZ4)
) {{replacing "bucket"}}
PARTITION BY toYYYYMM(toDateTime(bucket * 5, 'UTC')) ORDER BY (hash, bucket)
{{settings}};

-- One row for each bucket, from which the quarters are added up, and from which alerts read the last minutes.
CREATE TABLE IF NOT EXISTS gputoll_bucket_totals {{on_cluster}} (
    bucket Int64,
    pass   Int64,
    totals Nested(
        team LowCardinality(String), team_alias LowCardinality(String), organization LowCardinality(String),
        model LowCardinality(String), public_model LowCardinality(String), provider LowCardinality(String), service LowCardinality(String),
        endpoint LowCardinality(String), key LowCardinality(String), key_alias LowCardinality(String), key_owner LowCardinality(String),
        served Bool, gateway_priced Bool, gateway Bool,
        requests Int64, failed Int64, cache_hits Int64, missing_usage Int64, missing_successes Int64, flagged Int64,
        input_tokens Int64, cached_tokens Int64, output_tokens Int64, reasoning_tokens Int64, gateway_nano_usd Int64, gateway_zero Int64,
        work_pairs Int64, work_context Int64, engine_us Int64, call_us Int64
    )
) {{replacing "pass"}}
PARTITION BY toYYYYMM(toDateTime(bucket * 5, 'UTC')) ORDER BY bucket
{{settings}}, index_granularity = 128;

-- One row for each kind of rollup and past hour. It counts only while its stamp is that of the hour's quarters in gputoll_totals.
CREATE TABLE IF NOT EXISTS gputoll_rollups {{on_cluster}} (
    kind  Int64,
    hour  Int64,
    pass  Int64,
    stamp UInt64,
    totals Nested(
        team LowCardinality(String), team_alias LowCardinality(String), organization LowCardinality(String),
        model LowCardinality(String), public_model LowCardinality(String), provider LowCardinality(String), service LowCardinality(String),
        endpoint LowCardinality(String), key LowCardinality(String), key_alias LowCardinality(String), key_owner LowCardinality(String),
        instance LowCardinality(String), status LowCardinality(String), waste LowCardinality(String),
        served Bool, gateway_priced Bool, gateway Bool,
        requests Int64, failed Int64, cache_hits Int64, missing_usage Int64, missing_successes Int64, flagged Int64,
        input_tokens Int64, cached_tokens Int64, output_tokens Int64, reasoning_tokens Int64, gateway_nano_usd Int64, gateway_zero Int64,
        work_pairs Int64, work_context Int64, engine_us Int64, call_us Int64
    )
) {{replacing "pass"}}
PARTITION BY toYYYYMM(toDateTime(hour * 3600, 'UTC')) ORDER BY (kind, hour)
{{settings}}, index_granularity = 32;

ALTER TABLE gputoll_totals {{on_cluster}} ADD COLUMN IF NOT EXISTS `totals.organization` Array(LowCardinality(String)),
    ADD COLUMN IF NOT EXISTS `totals.endpoint` Array(LowCardinality(String)),
    ADD COLUMN IF NOT EXISTS `totals.work_pairs` Array(Int64),
    ADD COLUMN IF NOT EXISTS `totals.work_context` Array(Int64),
    ADD COLUMN IF NOT EXISTS `totals.engine_us` Array(Int64),
    ADD COLUMN IF NOT EXISTS `totals.call_us` Array(Int64);

-- The keys as numbers, so that the server can search them. New rows leave the column keys empty.
ALTER TABLE gputoll_sightings {{on_cluster}} ADD COLUMN IF NOT EXISTS
    key_list Array(UInt64) DEFAULT arrayMap(key -> reinterpretAsUInt64(unhex(key)), extractAll(hex(keys), '.{16}')) CODEC(NONE);
-- Those that stand for engines' ids, a seventh of them. Every call looks five minutes back for one.
ALTER TABLE gputoll_sightings {{on_cluster}} ADD COLUMN IF NOT EXISTS engine_key_list Array(UInt64) DEFAULT key_list CODEC(NONE);

-- One row for each subject, with its prices over all time. Rates are for one unit, in 10^-12 of the currency, and -1 where there is none.
CREATE TABLE IF NOT EXISTS gputoll_price_lists {{on_cluster}} (
    model          String,
    public_model   String,
    provider       String,
    service        String,
    endpoint       String,
    served         Bool,
    gateway_priced Bool,
    pass           Int64,
    prices Nested(from_ns Int64, until_ns Int64, currency String, pool String, pricing String, input_rate Int64, cached_rate Int64, output_rate Int64,
        pairs_rate Int64, context_rate Int64, engine_rate Int64, call_rate Int64, request_rate Int64, gpu_hour_rate Int64)
) {{replacing "pass"}}
ORDER BY (model, public_model, provider, service, endpoint, served, gateway_priced)
{{settings}};
