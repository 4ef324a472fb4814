// The view of a month's statement.
import { address, caller, get } from "./api.js";
import { closingCard, historyCsv, historyTable } from "./books.js";
import { valueLabel } from "./dimensions.js";
import { bullets, byId, code, html, muted, notice, select } from "./dom.js";
import { capital, money, plural, sum, total, words } from "./format.js";
import { hasBegun, headline, monthNotices, stateOf } from "./month.js";
import { awaited, card, optional } from "./panel.js";
import { payersCard } from "./payers.js";
import { poolCostCard } from "./poolcost.js";
import { changed, go, link, param, params } from "./route.js";
import { table } from "./table.js";
import { millis, monthName, monthOf, rfc3339, shortDay } from "./time.js";

/** @import { AuditEvent, Rates, Statement } from "./types.js" */

/** @param {Statement} statement */
function downloadsCard({ month, method, team }) {
  const list = document.importNode(/** @type {HTMLTemplateElement} */ (byId("formats")).content, true);
  for (const anchor of list.querySelectorAll("a")) {
    anchor.href = address(`statements/${month}`, { format: anchor.dataset.format, ...params(["revision"]) });
    anchor.download = `gputoll-${month}${param("revision") && `-r${param("revision")}`}${anchor.dataset.extension}`;
  }
  const steps = [...team?.explanation ?? [], ...method ?? []];
  return card({ id: "downloads", title: "Download the statement" }, list,
    steps.length > 0 && html("details", {}, html("summary", {}, "How the figures come about"), bullets(steps)));
}

/** Dollars never stand beside another currency without a rate, or word that there is none. @param {Statement} statement */
function providerNotes({ external, exchange_rates: used = [], currency, month, through }) {
  const dollars = sum((external ?? []).map((entry) => entry.gateway_cost_usd));
  /** @param {Rates} rates */
  const converted = (rates) => (rates.usd_rate == null || rates.currency !== currency
    ? [" There is no ", code("usd_rate"), ` to give that in ${currency}.`]
    : ` That is about ${money(Number(dollars) / Number(rates.usd_rate), currency)}, at ${rates.usd_rate} USD per ${currency}.`);
  return [
    external?.length > 0 && muted(link({ view: "requests", month, pricing: "external" }, "Outside providers"), `, at LiteLLM’s prices and not included: ${money(dollars, "USD")}.`,
      currency !== "USD" && optional(get("rates", { at: rfc3339(millis(through) - 1000) }), converted)),
    used.length > 0 && muted(`Converted at ${used.map(({ rate, currency: foreign, from }) => `${rate} ${foreign} per ${currency} from ${shortDay(from)}`).join(", ")}.`),
  ];
}

/** @param {string} month */
const missingUsageNote = (month) => optional(get("usage", { month, group_by: "pool" }), ({ rows }) => {
  const missing = total(rows, (row) => row.missing_usage);
  return missing > 0 && muted(`${plural(missing, "call")} reported no token counts, so their cost is unknown unless their pool charges by time or by request.`);
});

/** @param {Statement} statement */
function correctionsCard({ lines, currency, corrections, pool_cost: pools, external_cost: providers, adjustments, total: all }) {
  const groups = [...Map.groupBy(lines.filter((line) => line.kind === "correction"), (line) => JSON.stringify([line.corrects_month, line.corrects_kind, line.pool, line.team])).values()];
  return groups.length > 0 && card({
    id: "corrections", title: "Corrections",
    note: `This month’s own ${money(sum([pools, providers, adjustments]), currency)} and corrections of ${money(corrections, currency)} make the total of ${money(all, currency)}. ` +
      "A closed month never changes, so a late invoice or late usage is booked here.",
  }, table("Corrections", [
    { name: "To", cell: ([line]) => link({ view: "statement", month: line.corrects_month }, monthName(line.corrects_month)) },
    { name: "Team", kind: "text", cell: ([line]) => (line.team ? valueLabel("team", line.team, line.team_alias) : "Platform") },
    { name: "Line", kind: "text minor", cell: ([line]) => [capital(words(line.corrects_kind ?? "")), line.pool && ` in ${line.pool}`] },
    { name: "Amount", cell: (own) => money(sum(own.map((line) => line.amount)), currency) },
  ], groups, { first: 10 }));
}

/** A team has no audit trail, and so only the list of revisions. @param {Statement} statement */
const revisionLinks = ({ month, revision }) => revision > 1 && muted("Earlier revisions:",
  Array.from({ length: revision - 1 }, (_, i) => [" ", link({ view: "statement", month, revision: String(i + 1) }, String(i + 1))]));

/** @param {string} month */
function historyCard(month) {
  /** @type {Promise<{events: AuditEvent[]}>} */
  const audit = get("audit", { month });
  return card({ id: "history", title: "Invoices and revisions", actions: optional(audit, ({ events }) => historyCsv(month, events)) },
    awaited("the history", audit, ({ events }) => historyTable(month, events)));
}

/** @param {string} month */
function monthChooser(month) {
  /** @param {{month: string, status: string}[]} listed */
  const chooser = (listed) => select({ id: "month", "aria-label": "Month" },
    (listed.some((entry) => entry.month === month) ? listed : [{ month, status: "" }, ...listed])
      .map((entry) => [entry.month, `${monthName(entry.month)}${entry.status === "closed" ? " (closed)" : ""}`]),
    month, (value) => go(changed({ month: value, revision: null })));
  return optional(get("statements").catch(() => ({ months: [] })), ({ months }) => chooser(months));
}

/** @returns {import("./panel.js").View} */
export function statementView() {
  const month = param("month") || monthOf(Date.now()), revision = param("revision");
  /** @type {Promise<Statement>} */
  const answer = get(`statements/${encodeURIComponent(month)}`, params(["revision"]));
  return {
    title: `Statement for ${monthName(month)}`,
    subtitle: optional(answer, (statement) => `${stateOf(statement)} · ${statement.timezone} · ${statement.issuer}`),
    controls: monthChooser(month),
    body: awaited("the month", Promise.all([answer, caller]), ([statement, who]) => [
      revision && notice(`This is revision ${revision}, as its close left it. `, link(changed({ revision: null }), "See the month as it is now")),
      monthNotices(statement),
      hasBegun(statement) && !statement.blockers?.some(({ reason }) => reason === "empty") && [
        headline(statement),
        html("div", { class: "columns" },
          html("div", { class: "stack wide" }, payersCard(statement, [missingUsageNote(month), providerNotes(statement)]), correctionsCard(statement),
            who.scoped ? revisionLinks(statement) : historyCard(month)),
          html("div", { class: "stack wide" }, closingCard(statement, who, !revision), downloadsCard(statement))),
        statement.pools.length > 0 && html("div", { id: "pools", class: "grid" }, statement.pools.map((pool) => poolCostCard(pool, statement))),
      ],
    ], "wide"),
  };
}
