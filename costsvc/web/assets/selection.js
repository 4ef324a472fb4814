// The period and the filters, which the views of requests share.
import { DIMENSIONS, MEASURES } from "./dimensions.js";
import { choice, param, params } from "./route.js";
import { addMonths, DAY, HOUR, isMonth, monthName, parseTime, rangeName, rfc3339 } from "./time.js";

/** @import { Query } from "./api.js" */
/** @typedef {{from: number, to: number, name: string, last?: string, month?: string}} Period */

export const PRESETS = {
  "1h": { name: "Last hour", length: HOUR },
  "6h": { name: "Last 6 hours", length: 6 * HOUR },
  "24h": { name: "Last 24 hours", length: DAY },
  "7d": { name: "Last 7 days", length: 7 * DAY },
  "28d": { name: "Last 28 days", length: 28 * DAY },
  "90d": { name: "Last 90 days", length: 90 * DAY },
  "365d": { name: "Last 365 days", length: 365 * DAY },
};

export const THRESHOLDS = Object.keys(MEASURES).flatMap((measure) => [`min_${measure}`, `max_${measure}`]);
export const FILTERS = [...Object.keys(DIMENSIONS), "pricing", "cause", ...THRESHOLDS];

export const NO_REGION = { region_from: null, region_to: null, region_min: null, region_max: null };

/** Clears every way to give a period, and what was chosen within it. */
export const NO_PERIOD = { last: null, month: null, from: null, to: null, since: null, until: null, ...NO_REGION };

/** @param {string} name @param {number} fallback */
function timeParam(name, fallback) {
  const time = param(name) ? parseTime(param(name)) : fallback;
  if (Number.isNaN(time)) throw new Error(`${name}: “${param(name)}” is not a date or a time such as 2026-10-14T09:30`);
  return time;
}

/** The address's period. It throws where that is not one. @param {keyof typeof PRESETS} usual @returns {Period} */
export function periodOf(usual = "24h") {
  const month = param("month"), now = Math.ceil(Date.now() / 1000) * 1000;
  if (param("from") || param("to")) {
    const to = timeParam("to", now), from = timeParam("from", to - PRESETS[usual].length);
    if (from >= to) throw new Error("the period must begin before it ends");
    return { from, to, name: rangeName(from, to) };
  }
  if (month) {
    if (!isMonth(month)) throw new Error(`“${month}” is not a month such as 2026-10`);
    return { from: parseTime(`${month}-01`), to: parseTime(`${addMonths(month, 1)}-01`), name: monthName(month), month };
  }
  const last = choice("last", PRESETS, usual);
  return { from: now - PRESETS[last].length, to: now, name: PRESETS[last].name, last };
}

/** @param {import("./time.js").Time} from @param {import("./time.js").Time} to @returns {Query} */
export const between = (from, to) => ({ ...NO_PERIOD, from: rfc3339(from), to: rfc3339(to) });

/** The period and the filters as the API takes them. @param {Period} period @returns {Query} */
export const question = ({ month, from, to }) => ({ ...(month ? { month } : { from: rfc3339(from), to: rfc3339(to) }), ...params(FILTERS) });

/** Another view of the same requests. @param {string} view @param {Query} changes @returns {Query} */
export function inView(view, changes = {}) {
  // The view of why also takes words such as "14:00", which only the service reads.
  const ifTime = (/** @type {string} */ name) => (Number.isNaN(parseTime(param(name))) ? null : param(name));
  const ofWhy = { last: Object.hasOwn(PRESETS, param("since")) ? param("since") : null, from: ifTime("since"), to: ifTime("since") && ifTime("until") };
  return { view, ...ofWhy, ...params(["last", "month", "from", "to", ...FILTERS]), ...changes };
}
