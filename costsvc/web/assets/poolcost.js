// A pool's month in the statement.
import { fact, html, legend, meter, muted } from "./dom.js";
import { count, isZero, money, percent, share, words } from "./format.js";
import { amountOf } from "./month.js";
import { card } from "./panel.js";
import { link } from "./route.js";
import { table } from "./table.js";
import { dayName } from "./time.js";

/** @import { PoolMonth, PoolRate, Statement } from "./types.js" */

export const TOKEN_KINDS = { input: "Input", cached_input: "Cached input", output: "Output" };

const METHODS = {
  throughput: "Prices follow from the configured throughputs.",
  set: "Prices are set in the configuration.",
  measured: "Each request pays for its measured GPU time.",
  engine_time: "Each request pays for its share of the engines’ busy time.",
  "still measuring": "Still measuring: the first price comes after about 250 requests.",
};

/** @param {string} method */
export const methodText = (method) => METHODS[method] ?? `GPU time could not be measured, so the cost is shared by ${words(method)}.`;

/** @param {PoolRate} rate @param {boolean} several @param {string} currency */
function ratesTable(rate, several, currency) {
  const kinds = Object.keys(TOKEN_KINDS).filter((kind) => rate.charged_per_million?.[kind] != null);
  return [
    several && html("h3", {}, `From ${dayName(rate.from)}`, rate.models && `, for ${rate.models.join(", ")}`),
    rate.per_gpu_hour != null && !rate.models && muted(`${money(rate.per_gpu_hour, currency, 2, 6)} per GPU-hour. ${methodText(rate.method)}`),
    kinds.length > 0 && table("Prices", [
      { name: rate.method ? "Average per million tokens" : "Per million tokens", cell: (kind) => TOKEN_KINDS[kind] },
      { name: "Charged", cell: (kind) => money(rate.charged_per_million[kind], currency, 6) },
      { name: "Real", cell: (kind) => money(rate.real_per_million?.[kind], currency, 6) },
    ], kinds),
  ];
}

/** @param {PoolMonth} pool @param {Statement} statement */
export function poolCostCard(pool, { lines, currency, month }) {
  const own = lines.filter((line) => line.pool === pool.pool), rates = pool.rates ?? [];
  const idle = amountOf(own, "idle"), unmetered = amountOf(own, "unmetered");
  // The lines of an observed pool also have the usage of unmetered hours, and those in a price group the idle hours of other pools.
  const uncounted = (pool.metering && !isZero(pool.unmetered_hours)) || own.some((line) => line.kind === "transfer");
  const isMetered = pool.recovery != null;
  const idleShare = !isMetered ? null : uncounted ? percent(Math.max(0, 1 - Number(pool.recovery))) : share(idle, Number(pool.cost) - Number(unmetered));
  const needs = !isMetered ? "no metered hours" : rates.some((rate) => rate.method) ? "needs measured GPU time" : "needs throughputs";
  const parts = [
    { name: "Usage", colour: "c1", amount: amountOf(own, "usage", "unattributed", "true_up") },
    { name: "Idle", colour: "idle", amount: idle },
    !isZero(unmetered) && { name: "Unmetered", colour: "unmetered", amount: unmetered },
  ].filter(Boolean).map((part) => ({ ...part, size: Number(part.amount), text: `${part.name} ${money(part.amount, currency)}` }));
  return card({
    title: link({ view: "pools", month, pool: pool.pool }, `Pool ${pool.pool}`),
    note: `${money(pool.cost, currency)}${pool.invoice == null ? "" : " invoiced"} for ${count(pool.gpu_hours)} GPU-hours`,
  },
  meter(parts.map((part) => part.text).join(", "), parts), legend(parts),
  html("dl", { class: "figures" },
    fact("Idle share", idleShare, isMetered ? "of metered cost" : needs),
    fact("Utilisation", percent(pool.utilization), pool.utilization == null ? needs : "of capacity"),
    fact("Coverage", percent(pool.coverage), pool.coverage == null ? "needs metrics" : "of engine tokens")),
  rates.length > 0 && html("details", {}, html("summary", {}, "Charged and real prices"), html("div", { class: "stack" },
    rates.map((rate) => ratesTable(rate, rates.length > 1, currency)),
    muted("Idle is the cost that the charged prices did not recover. The real prices would have recovered it."))));
}
