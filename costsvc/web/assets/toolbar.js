// The controls of the period and the filters.
import { get } from "./api.js";
import { DIMENSIONS, dimensionName, MEASURES, valueLabel, valueName } from "./dimensions.js";
import { dialog, dialogButtons, field, fill, form, html, muted, select } from "./dom.js";
import { changed, go, link, params, refresh } from "./route.js";
import { between, FILTERS, NO_PERIOD, PRESETS, question, THRESHOLDS } from "./selection.js";
import { addMonths, monthName, monthOf, parseTime, wallClock } from "./time.js";

/** @import { Period } from "./selection.js" */

const MOST_SUGGESTIONS = 200;

/** @param {string} name of a threshold */
const boundName = (name) => `${MEASURES[name.slice(4)]} ${name.startsWith("min") ? "≥" : "≤"}`;

/** @param {Period} period */
function askPeriod(period) {
  const input = (/** @type {"from" | "to"} */ name) => html("input", { name, type: "datetime-local", required: true, value: wallClock(period[name]).slice(0, 16) });
  const problem = html("p", { class: "notice error", role: "alert" });
  dialog("Choose a period", form({ class: "stack" }, ({ from, to }) => {
    if (parseTime(from) < parseTime(to)) go(changed(between(parseTime(from), parseTime(to))));
    else fill(problem, "The period must begin before it ends.");
  }, field("From", input("from")), field("Until", input("to")), problem, dialogButtons("Show")));
}

/** @param {Period} period */
export function periodControls(period) {
  const { from, to, month, last } = period, length = to - from, now = Date.now();
  const months = [...new Set([monthOf(now), addMonths(monthOf(now), -1), month ?? monthOf(now)])];
  const options = [
    ...(last || month ? [] : [["", period.name]]),
    ...Object.entries(PRESETS).map(([value, { name }]) => [value, name]), ...months.map((value) => [value, monthName(value)]),
  ];
  const moved = (/** @type {number} */ n) => changed(month ? { ...NO_PERIOD, month: addMonths(month, n) } : between(from + n * length, to + n * length));
  return html("div", { class: "period", role: "group", "aria-label": "Period" },
    link(moved(-1), "‹", { id: "earlier", class: "button", "aria-label": "Earlier", title: "Earlier" }),
    select({ id: "period", "aria-label": "Period" }, options, last ?? month ?? "", (value) => go(changed({ ...NO_PERIOD, [value in PRESETS ? "last" : "month"]: value }))),
    to < now && link(moved(1), "›", { id: "later", class: "button", "aria-label": "Later", title: "Later" }),
    html("button", { id: "custom", class: "plain", onclick: () => askPeriod(period) }, "Dates"),
    html("button", { id: "refresh", class: "plain", "aria-label": "Refresh", title: "Refresh", onclick: refresh }, "↻"));
}

/**
 * The values with the most requests first.
 * @param {Period} period @param {string} name of a dimension @returns {Promise<{ value: string, alias?: string }[]>}
 */
async function commonValues(period, name) {
  const query = { ...question(period), [name]: null, group_by: name };
  // Usage by these reads every request, where a series may estimate.
  if (["end_user", "session", "tag"].includes(name)) return (await get("series", { ...query, rank: "requests", limit: "100", step: "1d", percentiles: "false" })).lines;
  const { rows } = await get("usage", query);
  return rows.sort((a, b) => b.requests - a.requests).slice(0, MOST_SUGGESTIONS).map((row) => ({ value: row[name], alias: row[`${name}_alias`] }));
}

/** @param {Period} period */
function askFilter(period) {
  const suggestions = html("datalist", { id: "suggestions" }), hint = muted();
  const value = html("input", { name: "value", list: "suggestions", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const names = [...Object.entries(DIMENSIONS), ...THRESHOLDS.map((name) => [name, boundName(name)])];
  const suggest = async (/** @type {string} */ name) => {
    value.required = THRESHOLDS.includes(name);
    fill(suggestions);
    fill(hint, !value.required ? "Leave it empty for the requests that have none." : name.endsWith("cost") ? "An amount, such as 0.05." : name.endsWith("tokens") ? "Input plus output, such as 8000." : "A time, such as 2s or 500ms.");
    if (value.required) return;
    const values = await commonValues(period, name).catch(() => []);
    if (chooser.value !== name) return;
    fill(suggestions, values.filter((found) => found.value).map((found) => html("option", { value: found.value }, valueName(name, found.value, found.alias))));
  };
  const chooser = select({ name: "name" }, names, "team", suggest);
  dialog("Add a filter", form({ class: "stack" }, ({ name, value: text }) => {
    const others = THRESHOLDS.includes(name) ? [] : params([name])[name] ?? [];
    go(changed({ [name]: [...new Set([...others, text])] }));
  }, field("By", chooser), field("Value", value), suggestions, hint, dialogButtons("Add")));
  suggest("team");
}

/** The filters in force, each a link that removes it. @param {string[]} names */
export const chips = (names) => Object.entries(params(names)).map(([name, values]) => values.map((value) =>
  link(changed({ [name]: values.filter((other) => other !== value) }), [
    THRESHOLDS.includes(name) ? [html("span", { class: "muted" }, boundName(name)), html("bdi", {}, value, /^[\d.]+$/.test(value) && !/cost|tokens/.test(name) && " s")]
      : [html("span", { class: "muted" }, dimensionName(name)), valueLabel(name, value)],
    html("span", { role: "img", "aria-label": "Remove this filter" }, "×"),
  ], { class: "chip" })));

/** @param {Period} period */
export function filterBar(period) {
  const shown = chips(FILTERS).flat();
  return html("div", { id: "filters", class: "filters" }, shown,
    html("button", { id: "add-filter", class: "chip add", onclick: () => askFilter(period) }, "+ Filter"),
    shown.length > 1 && link(changed(Object.fromEntries(FILTERS.map((name) => [name, null]))), "Clear all", { class: "muted" }));
}
