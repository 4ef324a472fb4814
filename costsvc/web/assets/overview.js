// The first view: the month, what is firing, and the last day's service.
import { firingCard } from "./alerts.js";
import { get } from "./api.js";
import { csvLink } from "./csv.js";
import { html, swatch, unknown } from "./dom.js";
import { costOf, hasCalls, metricChart, METRICS, MOST_LINES, namedLines } from "./metrics.js";
import { headline, monthNotices, stateOf } from "./month.js";
import { awaited, card, optional } from "./panel.js";
import { go, link } from "./route.js";
import { between } from "./selection.js";
import { monthName, monthOf } from "./time.js";

/** @import { Series, Statement } from "./types.js" */

/** @param {string} month */
function spendCard(month) {
  const query = { month, group_by: "team", step: "1d", limit: String(MOST_LINES), percentiles: "false" };
  /** @param {Series} series */
  const teams = (series) => html("ul", { class: "legend" }, namedLines(series).map((line, i) => html("li", {}, swatch(line.colour),
    link({ view: "explore", month, ...(i < series.lines.length ? { team: line.value, by: "key" } : { offset: String(MOST_LINES) }) }, html("bdi", {}, line.name)),
    html("span", {}, METRICS.cost.format(costOf(line.total), series.currency) ?? unknown()))));
  return card({ id: "spend", title: "Daily spend by team", note: "Usage at the rates, without idle time", actions: csvLink("series", query) },
    awaited("the spend", get("series", query), (series) =>
      [metricChart("chart", series, METRICS.cost, { pick: (from, to) => go({ view: "explore", ...between(from, to) }) }), hasCalls(series) && teams(series)], "chart"));
}

function lastDayCards() {
  /** @type {Promise<Series>} */
  const answer = get("series", { step: "30m" });
  return html("div", { class: "grid" }, ["requests", "failures", "duration"].map((key) => {
    const metric = METRICS[key];
    return card({
      id: `day-${key}`, title: link({ view: "explore", metric: key }, metric.name),
      note: ["Last 24 hours", optional(answer, (series) => hasCalls(series) && `: ${metric.format(metric.of(series.all.total), series.currency) ?? "unknown"}`)],
    }, awaited("the last day", answer, (series) => (hasCalls(series)
      ? metricChart(`chart-${key}`, series, metric, { pick: (from, to) => go(key === "requests" ? { view: "explore", metric: key, ...between(from, to) } : { view: "why", ...between(from, to) }) })
      : html("p", { class: "empty" }, "No requests")), "chart small"));
  }));
}

/** @returns {import("./panel.js").View} */
export function overview() {
  const month = monthOf(Date.now());
  /** @type {Promise<Statement>} */
  const answer = get(`statements/${month}`);
  return {
    title: `GPU cost in ${monthName(month)}`,
    subtitle: optional(answer, (statement) => `${stateOf(statement)} · ${statement.issuer}`),
    controls: html("div", { class: "buttons" }, link({ view: "why" }, "What changed?", { class: "button" }), link({ view: "statement", month }, "Statement", { class: "button" })),
    body: [awaited("the month", answer, (statement) => [monthNotices(statement), headline(statement)], "wide"), firingCard(), spendCard(month), lastDayCards()],
  };
}
