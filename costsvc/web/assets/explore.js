// Any metric over time, by any dimension.
import { get } from "./api.js";
import { csvLink } from "./csv.js";
import { DIMENSIONS } from "./dimensions.js";
import { field, html, muted, select, swatch, unknown } from "./dom.js";
import { compact, count, isZero, plural, stepName } from "./format.js";
import { hasCalls, metricChart, METRICS, MOST_LINES, namedLines } from "./metrics.js";
import { awaited, card, optional } from "./panel.js";
import { changed, choice, go, link, param } from "./route.js";
import { between, inView, periodOf, question } from "./selection.js";
import { table } from "./table.js";
import { MINUTE } from "./time.js";
import { filterBar, periodControls } from "./toolbar.js";

/** @import { Series } from "./types.js" */

/** After a click on a value, the split that most often answers the next question. */
const NEXT_SPLIT = { organization: "team", cost_centre: "team", team: "key", user: "key", key: "model", end_user: "session", tag: "team", pool: "replica", engine: "replica", model: "replica" };

/** The totals, which also choose the metric. @param {Promise<Series>} answer @param {string} chosen */
const metricTabs = (answer, chosen) => html("nav", { id: "metrics", class: "metrics", "aria-label": "Metric" }, Object.entries(METRICS).map(([key, metric]) =>
  link(changed({ metric: key }), [html("small", {}, metric.name), html("strong", {}, optional(answer, (series) => metric.format(metric.of(series.all.total), series.currency) ?? unknown()))],
    { id: `metric-${key}`, "aria-current": key === chosen })));

/** @param {Series} series @param {string} chosen */
function groupsTable(series, chosen) {
  const { group_by: by, currency, offset, groups, lines } = series, rows = namedLines(series);
  const isGroup = (/** @type {typeof rows[0]} */ row) => rows.indexOf(row) < lines.length;
  const page = (/** @type {number} */ from, /** @type {string} */ text, /** @type {string} */ id) => link(changed({ offset: from > 0 ? String(from) : null }), text, { id });
  const next = offset + lines.length;
  const narrow = (/** @type {string} */ value) => (by === "session" && value ? { view: "run", session: value }
    : param(by) === value && value ? inView("requests", METRICS[chosen].requests) : changed({ [by]: value, by: NEXT_SPLIT[by] ?? "team" }));
  return [
    table("Groups", [
      { name: DIMENSIONS[by], cell: (row) => [swatch(row.colour), isGroup(row) ? link(narrow(row.value), html("bdi", { title: row.value }, row.name)) : page(next < groups ? next : 0, row.name, "others")] },
      ...Object.entries(METRICS).map(([key, metric]) => ({
        name: link(changed({ metric: key }), metric.name), kind: key === chosen ? "" : "minor",
        sorted: key === chosen && key !== "gpu_time" && "descending",
        cell(/** @type {typeof rows[0]} */ row) {
          const value = metric.of(row.total), text = metric.format(value, currency);
          return isGroup(row) && Number(value) > 0 ? link(inView("requests", { [by]: row.value, ...metric.requests }), text, { class: "figure", title: "See these requests" }) : text;
        },
      })),
    ], rows),
    groups > lines.length && html("p", { class: "links" }, html("span", { class: "muted" }, `${count(Math.min(offset + 1, next))} to ${count(next)} of ${count(groups)}`),
      offset > 0 && page(offset - MOST_LINES, "Previous", "previous"), next < groups && page(next, "Next", "next")),
  ];
}

/** What the sums leave out. @param {Series} series */
function caveats({ all: { total }, notes, group_by: by }) {
  return [
    total.unpriced_tokens > 0 && `${compact(total.unpriced_tokens)} tokens have no price, and are in no cost.`,
    total.missing_usage > 0 && `${plural(total.missing_usage, "call")} reported no token counts.`,
    !isZero(total.external_cost_usd) && Number(total.total_cost ?? total.cost) === Number(total.cost) && "Outside providers are in no cost.",
    total.untimed_tokens > 0 && `The GPU time of ${compact(total.untimed_tokens)} tokens is unknown.`,
    by === "tag" && "A request counts under each of its tags.",
    ...notes,
  ].filter(Boolean).join(" ");
}

/** @returns {import("./panel.js").View} */
export function exploreView() {
  const period = periodOf(), chosen = choice("metric", METRICS, "cost"), metric = METRICS[chosen], by = choice("by", DIMENSIONS, "team");
  const query = { ...question(period), group_by: by, rank: metric.rank, limit: String(MOST_LINES), offset: param("offset") || null };
  /** @type {Promise<Series>} */
  const answer = get("series", query);
  // Within a few minutes, single requests say more than a chart.
  const pick = (/** @type {number} */ from, /** @type {number} */ to) =>
    go(to - from < 5 * MINUTE ? inView("requests", { ...between(from, to), ...metric.requests }) : changed(between(from, to)));
  const title = `${metric.name} by ${DIMENSIONS[by].toLowerCase()}`;
  return {
    title: "Explore", subtitle: `${title} · ${period.name}`, controls: periodControls(period),
    body: [
      filterBar(period), metricTabs(answer, chosen),
      card({
        id: "series", title,
        note: optional(answer, (series) => hasCalls(series) && `Steps of ${stepName(series.step_seconds)}. Drag across the chart to zoom in.`),
        actions: [field("Split by", select({ id: "by" }, Object.entries(DIMENSIONS), by, (value) => go(changed({ by: value })))), csvLink("series", query)],
      }, awaited("the series", answer, (series) => [
        metricChart("chart", series, metric, { pick }), hasCalls(series) && groupsTable(series, chosen), muted(caveats(series)),
        hasCalls(series) && html("p", { class: "links" }, link(inView("requests", metric.requests), "See the requests"), link(inView("why", { last: period.last }), "Compare with the period before")),
      ], "chart")),
    ],
  };
}
