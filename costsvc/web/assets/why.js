// What changed between a period and the one before.
import { get } from "./api.js";
import { csvLink } from "./csv.js";
import { badge, field, form, gauge, html, muted, unknown } from "./dom.js";
import { capital, duration, percent, smallMoney, words } from "./format.js";
import { hasCalls, metricChart, METRICS } from "./metrics.js";
import { awaited, card, optional } from "./panel.js";
import { changed, go, link, param, params } from "./route.js";
import { between, FILTERS, inView, NO_PERIOD, periodOf } from "./selection.js";
import { table } from "./table.js";
import { millis, parseTime, rangeName, rfc3339, wallClock } from "./time.js";
import { filterBar } from "./toolbar.js";

/** @import { Amount } from "./format.js" */
/** @import { Change, Finding, Series, Why } from "./types.js" */

/** @type {Record<string, {name: string, metric: string, format: (value: Amount | number, currency: string) => string | null}>} */
const MEASURES = {
  latency: { name: "Mean duration", metric: "duration", format: duration },
  failures: { name: "Calls that fail", metric: "failures", format: percent },
  cost: { name: "Cost", metric: "cost", format: smallMoney },
};

/** @param {string} measure @param {Amount} change @param {string} currency */
const signed = (measure, change, currency) => `${Number(change) < 0 ? "−" : "+"}${MEASURES[measure].format(change.replace("-", ""), currency)}`;

/** @param {Finding} finding @param {Why} why */
function findingItem({ measure, cause, phase, change, sentence, filters }, { currency, before, until }) {
  const { metric } = MEASURES[measure], level = Number(change) > 0 ? "warning" : "good";
  const by = cause === "slow_replica" ? "replica" : filters.team ? "key" : "team";
  return html("li", { class: level },
    html("div", { class: "tags" }, html("strong", {}, capital(words(cause))), badge(`${measure} ${signed(measure, change, currency)}`, level), phase && phase !== "unknown" && html("small", {}, `mostly in ${phase}`)),
    html("p", {}, sentence),
    html("p", { class: "links" },
      link({ view: "requests", ...METRICS[metric].requests, ...filters }, "See the requests"),
      filters.session && link({ view: "run", session: filters.session }, "See the run"),
      link({ view: "explore", ...filters, ...between(before, until), metric, by, ...(by === "replica" && { replica: null }) }, "See it over time")));
}

/** @param {Change} change @param {Why} why @param {Promise<Series>} series */
function measureCard({ measure, verdict, summary, before, now, parts }, { currency, since }, series) {
  const { name, metric, format } = MEASURES[measure], moved = parts.filter((part) => Number(part.change) !== 0);
  const largest = Math.max(...moved.map((part) => Math.abs(Number(part.change))));
  return card({ id: `why-${measure}`, title: [name, " ", verdict === "stands_out" && badge("stands out", "warning")] },
    (before ?? now) != null && html("p", { class: "lead" }, html("span", { class: "unknown" }, format(before, currency) ?? "unknown", " → "), html("strong", {}, format(now, currency) ?? unknown())),
    awaited("the chart", series, (answer) => hasCalls(answer) &&
      metricChart(`chart-${measure}`, answer, METRICS[metric], { markFrom: millis(since), pick: (from, to) => go(inView("explore", { ...between(from, to), metric })) }), "chart small"),
    muted(summary),
    verdict === "stands_out" && moved.length > 0 && table(`Parts of the change in ${measure}`, [
      { name: "Of which", cell: (part) => capital(words(part.name)) },
      { name: "", kind: "bar", cell: (part) => gauge(Math.abs(Number(part.change)) / largest, Number(part.change) > 0 ? "c3" : "c2") },
      { name: "Change", cell: (part) => signed(measure, part.change, currency) },
    ], moved, { first: 6 }));
}

/** The service reads the words of since and until. A period from another view becomes them. */
function askedPeriod() {
  if (param("since") || param("until") || !["last", "month", "from", "to"].some(param)) return { since: param("since") || "1h", until: param("until") };
  const { from, to, last } = periodOf();
  return last ? { since: last, until: "" } : { since: rfc3339(from), until: param("to") || param("month") ? rfc3339(to) : "" };
}

/** @param {{since: string, until: string}} asked */
function periodForm(asked) {
  const shown = (/** @type {string} */ text) => (text.includes("T") && parseTime(text) ? wallClock(parseTime(text)).slice(0, 16).replace("T", " ") : text);
  const input = (/** @type {"since" | "until"} */ name, /** @type {string} */ placeholder) =>
    html("input", { id: name, name, value: shown(asked[name]), placeholder, autocomplete: "off", autocapitalize: "off" });
  return form({ class: "inline" }, ({ since, until }) => go(changed({ ...NO_PERIOD, since: since || null, until: until || null })),
    field("Since", input("since", "14:00, 2h, 3d, a date")), field("Until", input("until", "now")), html("button", { id: "compare" }, "Compare"));
}

/** @returns {import("./panel.js").View} */
export function whyView() {
  const asked = askedPeriod(), query = { since: asked.since, until: asked.until || null, ...params(FILTERS) };
  /** @type {Promise<Why>} */
  const answer = get("why", query);
  /** @param {Why} why */
  function draw(why) {
    const series = get("series", { ...params(FILTERS), from: why.before, to: why.until });
    return [
      card({ id: "findings", title: why.findings.length > 0 ? "What stands out" : capital(words(why.verdict)), actions: csvLink("why", query) },
        why.findings.length > 0 ? html("ol", { class: "findings" }, why.findings.map((finding) => findingItem(finding, why))) : html("p", {}, why.summary),
        why.notes.map((note) => muted(note))),
      html("div", { class: "grid" }, why.measures.map((change) => measureCard(change, why, series))),
    ];
  }
  return {
    title: "What changed, and why",
    subtitle: optional(answer, ({ before, since, until }) => `${rangeName(since, until)}, against ${rangeName(before, since)}`),
    controls: periodForm(asked),
    body: [filterBar(periodOf()), awaited("the comparison", answer, draw, "wide")],
  };
}
