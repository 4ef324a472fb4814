// The API's answers, as far as the page reads them. docs/openapi.json has them in full. Null is unknown.

/** @import { Amount } from "./format.js" */

/**
 * @typedef {{input: Amount, cached_input: Amount, output: Amount | null}} PerMillion
 * @typedef {{reason: string, message: string}} Blocker
 * @typedef {{team: string, team_alias?: string, cost_centre?: string, organization?: string}} Account
 * @typedef {Account & {kind: string, pool: string, amount: Amount, corrects_month?: string, corrects_kind?: string}} Line
 * @typedef {Account & {usage: Amount, idle: Amount, true_up: Amount, external?: Amount, adjustments?: Amount, corrections: Amount, total: Amount}} TeamTotal
 * @typedef {{model: string, requests: number, cause?: string, pool?: string, gateway_cost_usd?: Amount}} Apart
 * @typedef {{from: string, models?: string[], method?: string, per_gpu_hour?: Amount, charged_per_million?: PerMillion, real_per_million: PerMillion | null}} PoolRate
 * @typedef {{pool: string, cost: Amount, invoice: Amount | null, gpu_hours: Amount, unmetered_hours: Amount, utilization: Amount | null,
 *   recovery: Amount | null, coverage: Amount | null, rates: PoolRate[], metering?: object[]}} PoolMonth
 * @typedef {{month: string, status: string, currency: string, timezone: string, revision?: number, issuer: string, from: string, to: string, through: string,
 *   pool_cost: Amount, external_cost?: Amount, adjustments?: Amount, corrections: Amount, total: Amount, lines: Line[], teams: TeamTotal[], pools: PoolMonth[],
 *   exchange_rates?: {currency: string, from: string, rate: Amount}[], unpriced: Apart[], external: Apart[], method: string[],
 *   forecast?: {pool_cost: Amount, external_cost?: Amount}, blockers?: Blocker[], team?: {explanation: string[]},
 *   closing?: {by: string, at: string, force_reason?: string, overridden?: Blocker[]}}} Statement
 * @typedef {{id?: string, pool: string, amount: Amount, billed?: Amount, currency?: string, rate?: Amount}} Invoice
 * @typedef {Partial<Account> & {platform?: boolean}} Party
 * @typedef {{at: string, action: string, by: string, verified: boolean, reason?: string, currency: string, amount: Amount, revision?: number,
 *   invoices?: Invoice[], adjustment?: {from: Party, to: Party}}} AuditEvent
 */

/**
 * @typedef {{pool: string, active: boolean, gpus: string, cost_per_gpu_hour: Amount, method: string, per_million: PerMillion | null, per_gpu_hour?: Amount,
 *   models?: {models: string[], per_million: PerMillion | null}[], arithmetic: string[]}} PoolRates
 * @typedef {{currency: string, usd_rate: Amount | null, rates: PoolRates[]}} Rates
 * @typedef {{load: Amount, at: string}} Peak
 * @typedef {{calls: number, cost: Amount, unknown_calls: number}} Loss
 * @typedef {{pool: string, week: (Amount | null)[][], mean_load: Amount | null, peak: Peak | null, growth: {per_week: Amount, weeks_left?: number} | null,
 *   size: {gpus: Amount | null, autoscaled: boolean, replicas_needed: number, gpus_needed: Amount, spare_gpus: Amount | null,
 *     spare_cost_per_month: Amount | null, provisional: boolean} | null,
 *   break_even: {pool_cost: Amount, api_cost: Amount, volume: Amount | null, utilization: Amount | null} | null, notes: string[]}} PoolPlan
 * @typedef {{team: string, team_alias?: string, cost: Amount, lost: Amount, timeout: Loss, failed_attempt: Loss, abandoned: Loss, prefix_cache: {saved: Amount | null}}} TeamPlan
 * @typedef {{currency: string, headroom: Amount, pools: PoolPlan[], teams: TeamPlan[]}} Plan
 * @typedef {{name: string, labels: Record<string, string>, severity: string, summary: string, fix: string, state: string, since: string, why?: string, stale?: boolean}} Alert
 */

/**
 * @typedef {{trace_id: string, span_id: string, response_id?: string, call_id?: string, litellm_trace_id?: string, start: string, end: string,
 *   status: string, error_type?: string, retried: boolean, waste?: string, team: string, team_alias?: string, organization?: string, key?: string, key_alias?: string,
 *   user?: string, end_user?: string, session?: string, tags?: string[], model: string, public_model?: string, engine: string, replica?: string, pool: string,
 *   duration_seconds: number, queue_seconds: number | null, prefill_seconds: number | null, decode_seconds: number | null, gateway_seconds: number | null,
 *   failed_attempts_seconds: number | null, time_to_first_token_seconds: number | null, caller_first_token_seconds: number | null,
 *   usage: string, input_tokens: number, cached_input_tokens: number, output_tokens: number, pricing: string, cost: Amount | null,
 *   gateway_cost_usd: Amount | null, gpu_seconds?: Amount, unpriced_cause?: string, langfuse_url?: string, langfuse_url_missing?: string, kept_for?: string}} Request
 * @typedef {{currency: string, requests: Request[], next?: string}} Requests
 * @typedef {{requests: number, failed_attempts: number, missing_usage: number, input_tokens: number, cached_input_tokens: number, output_tokens: number,
 *   cost: Amount, total_cost: Amount | null, unpriced_tokens: number, external_cost_usd: Amount, gpu_seconds: Amount | null, untimed_tokens: number}} Figures
 * @typedef {Figures & {load: Amount | null} & Partial<Record<`${"duration" | "first_token" | "queue"}_p${50 | 95 | 99}_seconds`, number | null>>} Point
 * @typedef {{value: string, alias?: string, total: Point, points: Point[], peak: Peak | null}} SeriesLine
 * @typedef {{from: string, to: string, step_seconds: number, times: string[], notes: string[]}} Steps
 * @typedef {Steps & {currency: string, group_by: string, groups: number, offset: number, lines: SeriesLine[], others: SeriesLine | null, all: SeriesLine}} Series
 * @typedef {Steps & {bounds: number[], counts: number[][], unknown: number}} Heatmap
 * @typedef {{value: string, alias?: string, selected_share: number, rest_share: number, filter: string}} Shares
 * @typedef {{name: string, stands_out: boolean, values: Shares[]}} Contrast
 * @typedef {{one_in: number, requests: number}} Sample
 * @typedef {{selected: Sample, rest: Sample, dimensions: Contrast[], notes: string[]}} Comparison
 * @typedef {{start: string, end: string, calls: number, id: string, model: string, cost: Amount, unknown_calls: number, wasted_calls: number}} RunBar
 * @typedef {Requests & {calls: number, start: string | null, duration_seconds: number, busy_seconds: number, total: Figures,
 *   waste: (Loss & {kind: string, seconds: number})[], timeline: RunBar[], costliest: Request[]}} Run
 */

/**
 * @typedef {{measure: string, cause: string, phase?: string, change: Amount, sentence: string, filters: Record<string, string[]>}} Finding
 * @typedef {{measure: string, verdict: string, summary: string, before?: Amount, now?: Amount, parts: {name: string, change: Amount}[]}} Change
 * @typedef {{before: string, since: string, until: string, currency: string, verdict: string, summary: string, findings: Finding[], measures: Change[], notes: string[]}} Why
 */

export {};
