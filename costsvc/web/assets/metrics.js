// What a series can show, and its chart.
import { dimensionName, valueName } from "./dimensions.js";
import { code, empty, legend } from "./dom.js";
import { compact, count, duration, isZero, money, plural, smallMoney } from "./format.js";
import { millis } from "./time.js";
import { timeChart } from "./timechart.js";

/** @import { Figures, Point, Series, SeriesLine, Steps } from "./types.js" */
/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} rank the series' order of groups
 * @property {(point: Point) => string | number | null} of
 * @property {(value: string | number | null, currency: string) => string | null} format
 * @property {(value: number, currency: string) => string} [tick]
 * @property {(highest: number) => number} [unit]
 * @property {number} [least]
 * @property {string} [latency] the measure of which it is a percentile
 * @property {import("./api.js").Query} requests the list of the requests that weigh most
 */

export const MOST_LINES = 12;

/** A cost of which nothing has a price is unknown, not zero. @param {Figures} figures */
export function costOf({ total_cost: all, cost, unpriced_tokens: unpriced, missing_usage: missing, external_cost_usd: dollars }) {
  return isZero(all ?? cost) && (unpriced > 0 || missing > 0 || !isZero(dollars)) ? null : all ?? cost;
}

/** @param {number} seconds */
const timeUnit = (seconds) => (seconds >= 4 * 3600 ? 3600 : seconds >= 5 * 60 ? 60 : 1);

/** @param {string} name @param {string} measure @returns {Metric} */
const latency = (name, measure) =>
  ({ name: `${name}, p95`, rank: measure, latency: measure, of: (point) => point[`${measure}_p95_seconds`], format: duration, unit: timeUnit, requests: { sort: `-${measure}` } });

/** @type {Record<string, Metric>} */
export const METRICS = {
  cost: {
    name: "Cost", rank: "cost", of: costOf, format: smallMoney, requests: { sort: "-cost" },
    tick: (value, currency) => money(value, currency, value > 0 && value < 10 && !Number.isInteger(value) ? 2 : 0, 8),
  },
  gpu_time: { name: "GPU time", rank: "cost", of: (point) => point.gpu_seconds, format: duration, unit: timeUnit, requests: { sort: "-cost" } },
  requests: { name: "Requests", rank: "requests", of: (point) => point.requests, format: (n) => count(n), tick: compact, least: 4, requests: {} },
  tokens: { name: "Tokens", rank: "tokens", of: (point) => point.input_tokens + point.output_tokens, format: compact, least: 4, requests: { sort: "-tokens" } },
  failures: { name: "Failures", rank: "failed_attempts", of: (point) => point.failed_attempts, format: (n) => count(n), tick: compact, least: 4, requests: { status: "failed" } },
  duration: latency("Duration", "duration"),
  first_token: latency("First token", "first_token"),
  queue: latency("Queue", "queue"),
};

/** @param {Steps} steps */
export const edgesOf = ({ times, to }) => [...times, to].map(millis);

/** @param {Series} series */
export const hasCalls = ({ all }) => all.total.requests + all.total.failed_attempts > 0;

export const noRequests = () => empty("No requests in this period. Try a longer one or fewer filters. If there should be some, ", code("gputoll doctor"), " checks the set-up.");

/** The lines, and then the sum of all others, each with its name and colour. @param {Series} series @returns {(SeriesLine & {name: string, colour: string})[]} */
export function namedLines({ lines, others, all, groups, group_by: dimension }) {
  if (!dimension) return [{ ...all, name: "All", colour: "c1" }];
  const named = lines.map((line, i) => ({ ...line, name: valueName(dimension, line.value, line.alias), colour: line.value ? `c${(i % MOST_LINES) + 1}` : "nobody" }));
  return others ? [...named, { ...others, name: plural(groups - lines.length, `more ${dimensionName(dimension).toLowerCase()}`), colour: "others" }] : named;
}

/**
 * One metric of a series. A latency without groups has a line for each percentile.
 * @param {string} id @param {Series} series @param {Metric} metric
 * @param {{pick: (from: number, to: number) => void, markFrom?: number, stacked?: boolean}} options
 */
export function metricChart(id, series, metric, options) {
  if (!hasCalls(series)) return noRequests();
  const valuesOf = (/** @type {Point[]} */ points, of = metric.of) => points.map(of).map((value) => (value == null ? null : Number(value)));
  const byPercentile = metric.latency && !series.group_by;
  const lines = byPercentile
    ? [["p95", "c1"], ["p50", "c6"]].map(([name, colour]) => ({ name, colour, values: valuesOf(series.all.points, (point) => point[`${metric.latency}_${name}_seconds`]) }))
    : namedLines(series).map(({ name, colour, points }) => ({ name, colour, values: valuesOf(points) }));
  if (metric.of(series.all.total) == null) return empty(`${metric.name} is unknown for these requests.`);
  return [
    timeChart({
      id, label: `${metric.name} over time`, edges: edgesOf(series), lines, stacked: !metric.latency && series.group_by !== "tag", unit: metric.unit, least: metric.least,
      format: (value) => metric.format(value, series.currency), formatTick: (value) => (metric.tick ?? metric.format)(value, series.currency), ...options,
    }),
    byPercentile && legend(lines.map(({ colour, name }) => ({ colour, text: name }))),
  ];
}
