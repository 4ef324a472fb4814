// A heat map of latency, and how a region of it differs from the rest.
import { get } from "./api.js";
import { csvLink } from "./csv.js";
import { dimensionName, MEASURES, valueLabel } from "./dimensions.js";
import { badge, empty, gauge, html, legend, muted, svg } from "./dom.js";
import { count, duration, percent, plural, total } from "./format.js";
import { edgesOf, noRequests } from "./metrics.js";
import { awaited, card } from "./panel.js";
import { plot } from "./plot.js";
import { changed, choice, go, link, param, params, tabs } from "./route.js";
import { inView, NO_PERIOD, NO_REGION, periodOf, question } from "./selection.js";
import { table } from "./table.js";
import { parseTime, rangeName, rfc3339 } from "./time.js";
import { filterBar, periodControls } from "./toolbar.js";

/** @import { Query } from "./api.js" */
/** @import { Cells } from "./plot.js" */
/** @import { Comparison, Contrast, Heatmap } from "./types.js" */

const LATENCIES = { duration: MEASURES.duration, first_token: MEASURES.first_token, queue: MEASURES.queue };
const SHADES = 12, FEW_ROWS = 8, SHOWN_DIMENSIONS = 4;

const hasRegion = () => Object.keys(NO_REGION).some(param);

/** The cells that the address's region touches. @param {number[]} edges @param {number[]} bounds @returns {Cells} */
function regionCells(edges, bounds) {
  const span = (/** @type {number[]} */ all, /** @type {number} */ low, /** @type {number} */ high) =>
    [Math.max(0, all.slice(0, -1).findLastIndex((at) => at <= low)), Math.max(0, all.slice(0, -1).findLastIndex((at) => !(at >= high)))];
  const [left, right] = span(edges, parseTime(param("region_from")), parseTime(param("region_to")));
  const [bottom, top] = span(bounds, Number(param("region_min")), Number(param("region_max") || NaN));
  return { left, right: Math.max(left, right), bottom, top: Math.max(bottom, top) };
}

/** The least bound above which at most a twentieth of the requests lie. @param {Heatmap} heatmap */
function slowBound({ bounds, counts }) {
  const inBucket = bounds.slice(1).map((_, row) => total(counts, (column) => column[row])), all = total(inBucket, Number);
  const row = inBucket.findIndex((_, i) => total(inBucket.slice(i), Number) <= all / 20);
  return bounds[row < 0 ? inBucket.length - 1 : row];
}

/** @param {Heatmap} heatmap @param {string} name the measure's */
function heatmapPlot(heatmap, name) {
  const { bounds, counts, unknown, notes } = heatmap, edges = edgesOf(heatmap), rows = bounds.length - 1;
  const remarks = muted([unknown > 0 && `${plural(unknown, "request")} did not report this time.`, ...notes].filter(Boolean).join(" "));
  if (rows < 1) return [unknown > 0 ? empty("No request reported this time. It comes from the engines’ spans.") : noRequests(), remarks];
  const most = Math.max(...counts.map((column) => Math.max(...column))), slow = slowBound(heatmap);
  // A logarithmic scale keeps a few slow requests visible beside thousands of quick ones.
  const shadeOf = (/** @type {number} */ n) => Math.round((SHADES * Math.log(n)) / Math.log(Math.max(most, 2)));
  const cells = counts.flatMap((column, x) => column.map((n, y) => ({ x, y, n }))).filter(({ n }) => n > 0);
  return [
    plot({
      id: "heatmap", label: `Requests by time and ${name}`, edges, rows, marked: hasRegion() && regionCells(edges, bounds),
      ticks: bounds.map((bound, i) => ({ at: i / rows, text: duration(bound) })).filter((_, i) => rows <= FEW_ROWS || /^[13]e/.test(bounds[i].toExponential())),
      draw: (frame) => [...Map.groupBy(cells, ({ n }) => shadeOf(n))].map(([shade, own]) => svg("path", {
        class: "heat", "--heat": shade / SHADES,
        d: own.map(({ x, y }) => `M${frame.x(x)} ${frame.y(y / rows)}H${frame.x(x + 1)}V${frame.y((y + 1) / rows)}H${frame.x(x)}z`).join(""),
      })),
      describe: ({ left, right, bottom, top }) => [
        html("strong", {}, plural(total(counts.slice(left, right + 1), (column) => total(column.slice(bottom, top + 1), Number)), "request")),
        html("p", {}, `${duration(bounds[bottom])} to ${duration(bounds[top + 1])}`), muted(rangeName(edges[left], edges[right + 1])),
      ],
      pick: ({ left, right, bottom, top }) =>
        go(changed({ region_from: rfc3339(edges[left]), region_to: rfc3339(edges[right + 1]), region_min: String(bounds[bottom]), region_max: String(bounds[top + 1]) })),
    }),
    html("div", { class: "heading" }, muted("1", html("span", { class: "ramp" }), plural(most, "request")),
      link(changed({ ...NO_REGION, region_min: String(slow) }), `Compare all from ${duration(slow)} up`, { id: "slowest" })),
    remarks,
  ];
}

/** The region's requests in the list. @param {string} measure @returns {Query} */
const regionRequests = (measure) => inView("requests", {
  ...(param("region_from") && { ...NO_PERIOD, from: param("region_from"), to: param("region_to") || null }),
  ...(param("region_min") && { [`min_${measure}`]: param("region_min") }), ...(param("region_max") && { [`max_${measure}`]: param("region_max") }), sort: `-${measure}`,
});

/** @param {Contrast["values"][0]} shares */
const excess = (shares) => Math.max(0, shares.selected_share - shares.rest_share);

/** @param {Contrast} contrast @param {string} measure */
const contrastTable = ({ name, stands_out: standsOut, values }, measure) => html("div", { class: "contrast" }, table(`By ${dimensionName(name)}`, [
  {
    name: [html("strong", {}, dimensionName(name)), " ", standsOut && badge("stands out", "warning")],
    cell: ({ value, alias, filter }) => link({ ...regionRequests(measure), ...Object.fromEntries(new URLSearchParams(filter)) }, valueLabel(name, value, alias)),
  },
  { name: "", kind: "bar", cell: (shares) => [gauge(shares.selected_share, "c3"), gauge(shares.rest_share, "others")] },
  { name: "Region", cell: (shares) => percent(shares.selected_share) },
  { name: "Rest", cell: (shares) => percent(shares.rest_share) },
], values.toSorted((a, b) => excess(b) - excess(a) || b.rest_share - a.rest_share), { first: 4 }));

/** @param {Query} query @param {string} measure */
function comparisonCard(query, measure) {
  const asked = { ...query, ...params(Object.keys(NO_REGION)) }, from = parseTime(param("region_from")), to = parseTime(param("region_to"));
  const bound = (/** @type {string} */ name) => (Number.isNaN(Number(param(name))) ? param(name) : duration(param(name)));
  const where = [from < to && rangeName(from, to), param("region_min") && `from ${bound("region_min")}`, param("region_max") && `under ${bound("region_max")}`];
  /** @param {Comparison} comparison */
  const draw = ({ selected, rest, dimensions, notes }) => {
    const tables = dimensions.map((contrast) => contrastTable(contrast, measure));
    return [
      legend([{ colour: "c3", text: `Region: ${plural(selected.requests * selected.one_in, "request")}` }, { colour: "others", text: `Rest: ${count(rest.requests * rest.one_in)}` }]),
      notes.map((note) => muted(note)), html("div", { class: "halves" }, tables.slice(0, SHOWN_DIMENSIONS)),
      tables.length > SHOWN_DIMENSIONS && html("details", {}, html("summary", {}, "Dimensions that differ less"), html("div", { class: "halves" }, tables.slice(SHOWN_DIMENSIONS))),
    ];
  };
  return card({
    id: "comparison", title: "How the region differs", note: where.filter(Boolean).join(", "),
    actions: [link(regionRequests(measure), "See its requests", { class: "button" }), link(changed(NO_REGION), "Clear", { class: "button" }), csvLink("comparison", asked)],
  }, awaited("the comparison", get("comparison", asked), draw));
}

/** @returns {import("./panel.js").View} */
export function latencyView() {
  const period = periodOf(), measure = choice("measure", LATENCIES, "duration"), query = { ...question(period), measure };
  return {
    title: "Latency", subtitle: `${LATENCIES[measure]} · ${period.name}`, controls: periodControls(period),
    body: [
      filterBar(period),
      card({
        id: "heat", title: `Requests by ${LATENCIES[measure].toLowerCase()}`, note: "Drag over a region to see what sets it apart. With the keyboard: Shift and the arrows, then Enter.",
        actions: [tabs("measure", "Measure", Object.entries(LATENCIES), measure, NO_REGION), csvLink("heatmap", query)],
      }, awaited("the heat map", get("heatmap", query), (heatmap) => heatmapPlot(heatmap, LATENCIES[measure]), "chart")),
      hasRegion() && comparisonCard(query, measure),
    ],
  };
}
