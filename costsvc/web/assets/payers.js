// Who pays: the statement's totals by organisation, cost centre or team.
import { csvButton } from "./csv.js";
import { DIMENSIONS, valueLabel } from "./dimensions.js";
import { empty, gauge, html } from "./dom.js";
import { isZero, money, share, sum } from "./format.js";
import { card } from "./panel.js";
import { changed, choice, link, params, tabs } from "./route.js";
import { table } from "./table.js";
import { chips } from "./toolbar.js";

/** @import { Statement, TeamTotal } from "./types.js" */
/** @typedef {{value: string | null, teams: TeamTotal[], amounts: Record<string, string>}} Payer The footer has no value. */

/** Each level leads to the next. */
const LEVELS = { organization: "cost_centre", cost_centre: "team", team: null };
const PARTS = { usage: "Usage", idle: "Idle", true_up: "True-up", external: "Providers", adjustments: "Adjustments", corrections: "Corrections" };

/** @param {string | null} value @param {TeamTotal[]} teams @returns {Payer} */
const payerOf = (value, teams) =>
  ({ value, teams, amounts: Object.fromEntries([...Object.keys(PARTS), "total"].map((part) => [part, sum(teams.map((team) => team[part]))])) });

/** @param {Payer} payer @param {keyof typeof LEVELS} by @param {string} month */
function nameOf({ value, teams }, by, month) {
  if (value === null) return "Total";
  const distinct = (/** @type {string} */ name) => [...new Set(teams.map((team) => team[name]).filter(Boolean))].join(", ");
  const platform = teams.every((team) => team.team === "");
  const name = platform && !value ? "Platform" : valueLabel(by, value, by === "team" ? teams[0].team_alias : "");
  const remark = platform ? "idle, unmetered and unattributed" : by === "team" && [teams[0].team_alias && value, distinct("cost_centre")].filter(Boolean).join(" · ");
  const target = LEVELS[by] ? changed({ [by]: value, by: LEVELS[by] }) : { view: "explore", month, ...params(["cost_centre"]), team: value, by: "model" };
  return [link(target, name), remark && html("small", {}, remark)];
}

/** @param {Statement} statement @param {import("./dom.js").Content} footnotes */
export function payersCard({ month, currency, teams: all }, footnotes) {
  const by = choice("by", LEVELS, "team"), levels = Object.keys(LEVELS), filters = Object.entries(params(levels));
  const teams = all.filter((team) => filters.every(([name, values]) => values.includes(team[name] ?? "")));
  const payers = [...Map.groupBy(teams, (team) => team[by] ?? "")].map(([value, own]) => payerOf(value, own))
    .sort((a, b) => Number(!a.value) - Number(!b.value) || Number(b.amounts.total) - Number(a.amounts.total));
  const whole = payerOf(null, teams);
  // Idle time that stays with the platform has a row of its own, and needs no column.
  const isSplit = teams.some((team) => team.team !== "" && !isZero(team.total) && Number(team.usage) !== Number(team.total));
  const parts = Object.keys(PARTS).filter((part) => isSplit && teams.some((team) => !isZero(team[part])));
  return card({
    id: "payers", title: "Who pays",
    actions: [
      tabs("by", "Add up by", levels.map((level) => [level, DIMENSIONS[level]]), by),
      csvButton(`${month}-by-${by}`, payers.map(({ value, amounts }) => ({ month, [by]: value, ...amounts, currency }))),
    ],
  },
  filters.length > 0 && html("div", { class: "filters" }, chips(levels)),
  payers.length === 0 ? empty("Nothing is charged in this month.") : table("Who pays", [
    { name: DIMENSIONS[by], cell: (payer) => nameOf(payer, by, month) },
    ...parts.map((part) => ({ name: PARTS[part], kind: "minor", cell: (/** @type {Payer} */ payer) => money(payer.amounts[part], currency) })),
    !isSplit && { name: "", kind: "minor bar", cell: (payer) => payer !== whole && gauge(Number(payer.amounts.total) / Number(whole.amounts.total), payer.value ? "c1" : "idle") },
    { name: "Share", kind: "minor", cell: (payer) => share(payer.amounts.total, whole.amounts.total) ?? "–" },
    { name: "Total", cell: (payer) => money(payer.amounts.total, currency) },
  ], payers, { footer: whole }),
  footnotes);
}
