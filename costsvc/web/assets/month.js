// What the overview and the statement both say about a month.
import { code, fact, html, notice } from "./dom.js";
import { few, isZero, money, plural, share, sum, total } from "./format.js";
import { link } from "./route.js";
import { millis, moment, monthName } from "./time.js";

/** @import { Line, Statement } from "./types.js" */

/** @param {Line[]} lines @param {...string} kinds */
export const amountOf = (lines, ...kinds) => sum(lines.filter((line) => kinds.includes(line.kind)).map((line) => line.amount));

/** @param {Statement} statement */
export const hasBegun = ({ from, through }) => millis(through) > millis(from);

/** @param {Statement} statement */
export function stateOf(statement) {
  if (statement.status === "closed") return statement.revision > 1 ? `Closed, revision ${statement.revision}` : "Closed";
  if (!hasBegun(statement)) return "Not begun";
  return statement.forecast ? `Open, through ${moment(statement.through, statement.timezone)}` : "Ended, not yet closed";
}

/** The total, and the parts that add up to it. @param {Statement} statement */
export function headline(statement) {
  const { currency, lines, forecast } = statement;
  const hasPrices = statement.pools.length > 0 || lines.length > 0 || Boolean(statement.team); // a team is not shown the pools
  const amount = (/** @type {string} */ value) => (hasPrices ? money(value, currency) : null);
  const ofPools = (/** @type {string} */ part) => share(part, statement.pool_cost) && `${share(part, statement.pool_cost)} of the GPU cost`;
  const used = amountOf(lines, "usage", "unattributed", "true_up"), idle = amountOf(lines, "idle", "transfer"), unmetered = amountOf(lines, "unmetered");
  const corrected = [...new Set(lines.filter((line) => line.kind === "correction").map((line) => line.corrects_month))].sort();
  const heading = forecast && money(sum([forecast.pool_cost, forecast.external_cost, statement.adjustments, statement.corrections]), currency);
  return html("dl", { id: "headline", class: "tiles" },
    fact(forecast ? "Total so far" : "Total", amount(statement.total), hasPrices && (forecast ? `Heading for ${heading}` : "Made up of the amounts that follow")),
    fact("Charged for usage", amount(used), ofPools(used)),
    fact("Idle", amount(idle), ofPools(idle)),
    !isZero(unmetered) && fact("Unmetered", amount(unmetered), "Hours that gputoll did not observe"),
    !isZero(statement.external_cost) && fact("Providers", amount(statement.external_cost), "Converted from US dollars"),
    !isZero(statement.adjustments) && fact("Adjustments", amount(statement.adjustments), "Moved from or to others"),
    corrected.length > 0 && fact("Corrections", amount(statement.corrections), `To ${few(corrected.map(monthName))}, after the close`));
}

/** What is in no amount, and why. @param {Statement} statement */
export function monthNotices(statement) {
  const { month, pools, team } = statement, apart = statement.unpriced ?? [];
  const requests = (/** @type {typeof apart} */ entries, noun = "request") => plural(total(entries, (entry) => entry.requests), noun);
  const unpriced = apart.filter((entry) => !entry.cause), measuring = apart.filter((entry) => entry.cause && entry.pool);
  const uncharged = Map.groupBy(apart.filter((entry) => entry.cause && !entry.pool), (entry) => entry.cause);
  const isEmpty = statement.blockers?.some((blocker) => blocker.reason === "empty");
  return [
    !hasBegun(statement) && notice(`${monthName(month)} has not begun, so it has no cost or usage yet.`),
    isEmpty && notice(`${monthName(month)} has no pool and no usage.`),
    pools.length === 0 && !team && !isEmpty && notice("No pool is configured for this month, so no GPU has a price. Add one under ", code("pools"), " in the configuration."),
    [...uncharged].map(([cause, entries]) => notice(`There is ${cause} for ${requests(entries, "call")} to providers, so they are in no amount here.`)),
    measuring.length > 0 && notice(
      `Pool ${few([...new Set(measuring.map((entry) => entry.pool))])} had no price yet for ${requests(measuring)}, so they are in no amount here. `,
      statement.status === "closed" ? "The month was closed while it was still measuring." : "It is still measuring, and prices them after about 250 requests."),
    (pools.length > 0 || Boolean(team)) && unpriced.length > 0 && notice(
      "No pool prices ", link({ view: "requests", month, pricing: "unpriced" }, requests(unpriced)),
      ` to ${few([...new Set(unpriced.map((entry) => entry.model || "an unnamed model"))])}. They are in no amount here. Add the models to a pool’s `, code("models"), "."),
  ];
}
