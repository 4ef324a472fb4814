// Pools and their replicas: load, plan and price.
import { caller, get } from "./api.js";
import { csvLink } from "./csv.js";
import { badge, code, empty, field, form, html, muted, swatch } from "./dom.js";
import { count, duration, money } from "./format.js";
import { hasCalls, metricChart, METRICS, MOST_LINES, namedLines } from "./metrics.js";
import { awaited, card, optional } from "./panel.js";
import { gpus, lossesCsv, lossesTable, planCsv, sizing, weekGrid } from "./plan.js";
import { methodText, TOKEN_KINDS } from "./poolcost.js";
import { changed, go, link, param, params } from "./route.js";
import { between, periodOf } from "./selection.js";
import { table } from "./table.js";
import { clock, rfc3339, shortDay } from "./time.js";
import { chips, periodControls } from "./toolbar.js";

/** @import { Query } from "./api.js" */
/** @import { Plan, PoolRates, Rates, Series } from "./types.js" */

const ASSUMPTIONS = { headroom: "Headroom, such as 0.2", api_input: "API price of a million in", api_output: "API price of a million out" };

/** @type {import("./metrics.js").Metric} */
const LOAD = { ...METRICS.gpu_time, name: "Load", of: (point) => point.load, format: (load) => load == null ? null : `${gpus(load)} GPUs`, tick: gpus, unit: undefined };

/** @param {PoolRates} pool @param {string} currency */
function priceDetails({ method, per_million: usual, per_gpu_hour: hourly, models = [], arithmetic }, currency) {
  const rows = [...(hourly != null && models.length > 0 ? [] : [{ models: [models.length > 0 ? "Other models" : "All models"], per_million: usual }]), ...models];
  return html("details", { open: Boolean(param("pool")) }, html("summary", {}, "The price, and how it came about"), html("div", { class: "stack" },
    html("p", {}, methodText(method), hourly != null && ` A GPU-hour is charged at ${money(hourly, currency, 2, 6)}, and the prices of tokens are averages.`),
    table("Prices", [
      { name: "Per million tokens", cell: (row) => row.models.join(", ") },
      ...Object.entries(TOKEN_KINDS).map(([kind, name]) =>
        ({ name, kind: kind === "cached_input" ? "minor" : "", cell: (/** @type {typeof rows[0]} */ row) => money(row.per_million?.[kind], currency, 6) })),
    ], rows),
    arithmetic.length > 0 && html("pre", {}, arithmetic.join("\n"))));
}

/** @param {PoolRates} rates @param {string} currency @param {Promise<Plan> | null} plan @param {Query} within */
function poolCard(rates, currency, plan, within) {
  /** @param {Plan} answer */
  const draw = (answer) => {
    const own = answer.pools.find(({ pool }) => pool === rates.pool);
    return own ? html("div", { class: "halves" }, sizing(own, answer), weekGrid(own)) : muted("The pool has no whole hour in this period, and so no plan.");
  };
  return card({
    title: [link(changed({ pool: rates.pool }), `Pool ${rates.pool}`), " ", !rates.active && badge("not in use")],
    note: `${money(rates.cost_per_gpu_hour, currency, 2, 6)} per GPU-hour`,
    actions: link({ view: "explore", ...within, pool: rates.pool }, "Who uses it", { class: "button" }),
  }, plan && awaited("the plan", plan, draw), priceDetails(rates, currency));
}

/** @param {Query} scope */
function replicasCard(scope) {
  const query = { ...scope, group_by: "replica", limit: String(MOST_LINES) };
  /** @param {Series} series */
  const draw = (series) => {
    const rows = namedLines(series);
    const target = (/** @type {typeof rows[0]} */ row) =>
      ({ view: "explore", ...scope, ...(rows.indexOf(row) < series.lines.length ? { replica: row.value, metric: "duration" } : { by: "replica", offset: String(MOST_LINES) }) });
    return [
      metricChart("load", series, LOAD, { pick: (from, to) => go({ view: "explore", ...scope, ...between(from, to), metric: "gpu_time", by: "replica" }) }),
      hasCalls(series) && table("Replicas", [
        { name: "Replica", cell: (row) => [swatch(row.colour), link(target(row), html("bdi", {}, row.name))] },
        { name: "Requests", kind: "minor", cell: (row) => count(row.total.requests) },
        { name: "Queue, p95", kind: "minor", cell: (row) => duration(row.total.queue_p95_seconds) },
        { name: "Duration, p95", kind: "minor", cell: (row) => duration(row.total.duration_p95_seconds) },
        { name: "Mean load", cell: (row) => gpus(row.total.load) },
        { name: `Peak over ${duration(series.step_seconds)}`, cell: ({ peak }) => peak && [gpus(peak.load), html("small", { class: "line" }, `${shortDay(peak.at)}, ${clock(peak.at)}`)] },
      ], rows),
      series.notes.map((note) => muted(note)),
    ];
  };
  return card({ id: "replicas", title: "Load by replica", note: "In GPUs’ worth: GPU time over the time on the clock", actions: csvLink("series", query) },
    awaited("the replicas", get("series", query), draw, "chart"));
}

/** @param {Promise<Plan>} plan */
const assumptionsCard = (plan) => card({ id: "assumptions", title: "Plan on other assumptions", note: "With an API’s prices, each pool shows where it breaks even.", actions: optional(plan, planCsv) },
  form({ class: "inline" }, (values) => go(changed(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value || null])))),
    Object.entries(ASSUMPTIONS).map(([name, label]) => field(label, html("input", { id: name, name, value: param(name), inputmode: "decimal", autocomplete: "off" }))),
    html("button", { id: "replan", class: "plain" }, "Plan")));

/** @returns {import("./panel.js").View} */
export function poolsView() {
  const period = periodOf("28d"), within = { from: rfc3339(period.from), to: rfc3339(Math.max(period.from, Math.min(period.to, Date.now()))) };
  const only = param("pool"), scope = { ...within, pool: only || null };
  const rates = get("rates", { at: rfc3339(Math.min(period.to - 1000, Date.now())) });
  /** @param {import("./api.js").Caller} who */
  function draw({ scoped }) {
    /** The plan counts every team's requests. @type {Promise<Plan> | null} */
    const plan = scoped ? null : get("plan", { ...scope, ...params(Object.keys(ASSUMPTIONS)) });
    /** @param {Rates} answer */
    const cards = ({ rates: all, currency }) => (all.length === 0 ? html("div", { class: "card" }, empty("No pool is configured. Add one under ", code("pools"), "."))
      : all.filter(({ pool }) => !only || pool === only).map((pool) => poolCard(pool, currency, plan, within)));
    return [
      html("div", { id: "pools" }, awaited("the prices", rates, cards, "wide")), plan && assumptionsCard(plan), replicasCard(scope),
      plan && card({ id: "losses", title: "Lost to failed calls, and saved by the prefix cache", actions: optional(plan, lossesCsv) },
        awaited("the plan", plan, (answer) => (answer.teams.length > 0 ? lossesTable(answer, scope) : empty("No team used a pool in this period.")))),
    ];
  }
  return {
    title: "Pools and replicas", subtitle: only ? `${only} · ${period.name}` : period.name, controls: periodControls(period),
    body: [only && html("div", { class: "filters" }, chips(["pool"])), awaited("the pools", caller, draw, "wide")],
  };
}
