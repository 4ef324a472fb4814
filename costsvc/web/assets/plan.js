// A pool's load and size, and what teams lose and save.
import { csvButton } from "./csv.js";
import { valueLabel } from "./dimensions.js";
import { bullets, fact, html, muted } from "./dom.js";
import { count, money, percent, plural, smallMoney } from "./format.js";
import { link } from "./route.js";
import { between } from "./selection.js";
import { table } from "./table.js";
import { clock, dayName, HOUR, millis } from "./time.js";

/** @import { Query } from "./api.js" */
/** @import { Plan, PoolPlan, TeamPlan } from "./types.js" */

const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const LOSSES = { timeout: "Timeouts", failed_attempt: "Failed attempts", abandoned: "Abandoned" };

/** @param {string | number | null} load */
export const gpus = (load) => (load == null ? null : count(load, Math.abs(Number(load)) < 0.1 ? 3 : 2));

/** @param {number} hour */
const hourName = (hour) => `${String(hour).padStart(2, "0")}:00`;

/** @param {PoolPlan} pool */
export function weekGrid({ week }) {
  const highest = Math.max(...week.flat().map(Number));
  return highest > 0 && html("div", { class: "stack" },
    html("div", { class: "week", role: "img", "aria-label": `Mean load in each hour of the week, up to ${gpus(highest)} GPUs` },
      week.map((hours, day) => [html("span", { class: "day" }, DAYS[day]), hours.map((load, hour) =>
        html("span", { class: load == null ? "unmetered" : "heat", "--heat": Number(load) / highest, title: `${DAYS[day]} ${hourName(hour)}: ${gpus(load) ?? "unknown"}` }))]),
      html("span"), [0, 6, 12, 18].map((hour) => html("span", { class: "hour" }, hourName(hour)))),
    muted("Mean load by hour: 0", html("span", { class: "ramp" }), `${gpus(highest)} GPUs`));
}

/** @param {PoolPlan} pool @param {Plan} plan */
export function sizing({ pool, mean_load: mean, peak, growth, size, break_even: even, notes }, { currency, headroom }) {
  const lacking = Number(size?.spare_gpus) < 0;
  const busiest = peak && link({ view: "explore", pool, metric: "gpu_time", ...between(peak.at, millis(peak.at) + HOUR) }, `${dayName(peak.at)}, ${clock(peak.at)}`);
  return html("div", { class: "stack" },
    html("dl", { class: "figures thirds" },
      fact("GPUs", gpus(size?.gpus), size?.autoscaled && "on average"),
      fact("Mean load", gpus(mean), "GPUs’ worth"),
      fact("Peak hour", gpus(peak?.load), busiest),
      fact("GPUs needed", gpus(size?.gpus_needed), size && `${plural(size.replicas_needed, "replica")}, ${count(100 * Number(headroom))}% headroom${size.provisional ? ", provisional" : ""}`),
      fact(lacking ? "GPUs lacking" : "Spare GPUs", gpus(size?.spare_gpus?.replace("-", "")), size?.spare_cost_per_month != null && `${money(size.spare_cost_per_month.replace("-", ""), currency)} a month`),
      fact("Growth a week", growth && percent(growth.per_week), growth?.weeks_left != null && `room for ${plural(growth.weeks_left, "week")}`)),
    even && html("p", {}, `This cost ${money(even.pool_cost, currency)}, and the API would have cost ${money(even.api_cost, currency)}.`,
      even.volume != null && ` They are equal at ${count(even.volume, 2)} times the traffic`, even.utilization != null && `, or ${percent(even.utilization)} of the GPUs`, even.volume != null && "."),
    notes.length > 0 && bullets(notes));
}

/** @param {Plan} plan */
export const planCsv = ({ pools, currency }) => csvButton("plan", pools.map(({ pool, mean_load: mean, peak, size, growth }) => ({
  pool, gpus: size?.gpus, mean_load: mean, peak_load: peak?.load, peak_at: peak?.at, gpus_needed: size?.gpus_needed, spare_gpus: size?.spare_gpus,
  spare_cost_per_month: size?.spare_cost_per_month, provisional: size?.provisional, growth_per_week: growth?.per_week, currency,
})));

/** @param {Plan} plan */
export const lossesCsv = ({ teams, currency }) => csvButton("losses", teams.map((team) =>
  ({ team: team.team, team_alias: team.team_alias, cost: team.cost, lost: team.lost, saved_by_prefix_cache: team.prefix_cache.saved, currency })));

/** @param {Plan} plan @param {Query} scope the period and the pool */
export const lossesTable = ({ teams, currency }, scope) => table("Losses and savings", [
  { name: "Team", cell: ({ team, team_alias: alias }) => link({ view: "explore", ...scope, team, by: "outcome" }, valueLabel("team", team, alias)) },
  { name: "Cost", kind: "minor", cell: ({ cost }) => smallMoney(cost, currency) },
  ...Object.entries(LOSSES).map(([outcome, name]) => ({
    name, kind: "minor",
    cell: (/** @type {TeamPlan} */ team) => (team[outcome].calls > 0 ? link({ view: "requests", ...scope, team: team.team, outcome }, plural(team[outcome].calls, "call")) : "–"),
  })),
  { name: "Lost", cell: (team) => `${Object.keys(LOSSES).some((outcome) => team[outcome].unknown_calls > 0) ? "≥ " : ""}${smallMoney(team.lost, currency)}` },
  { name: "Cache saved", cell: (team) => smallMoney(team.prefix_cache.saved, currency) },
], teams, { first: 10 });
