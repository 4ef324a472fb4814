// Times are shown and typed in the configured zone, never in the browser's.
import { LOCALE } from "./format.js";

/** @typedef {string | number} Time RFC 3339, or milliseconds since 1970 */

export const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const ZONE = document.documentElement.dataset.zone;

/** @param {Time} time */
export const millis = (time) => new Date(time).getTime();

/** @param {Intl.DateTimeFormatOptions} parts @returns {(time: Time, zone?: string) => string} */
function formatter(parts, locale = LOCALE) {
  const make = (/** @type {string} */ timeZone) => new Intl.DateTimeFormat(locale, { ...parts, hourCycle: "h23", timeZone });
  const usual = make(ZONE);
  return (time, zone = ZONE) => (zone === ZONE ? usual : make(zone)).format(millis(time));
}

export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
export const clockSeconds = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const shortDay = formatter({ day: "numeric", month: "short" });
export const dayName = formatter({ weekday: "short", day: "numeric", month: "short" });
export const fullDay = formatter({ day: "numeric", month: "short", year: "numeric" });
export const shortMonth = formatter({ month: "short" });
const longMonth = formatter({ month: "long", year: "numeric" });
const sortable = formatter({ dateStyle: "short", timeStyle: "medium" }, "sv-SE");

/** @param {Time} time @param {string} [zone] */
export const moment = (time, zone) => `${fullDay(time, zone)}, ${clock(time, zone)}`;

/** @param {string} text */
export const isMonth = (text) => /^2[01]\d\d-(0[1-9]|1[0-2])$/.test(text);
/** @param {string} month such as 2026-10 */
export const monthName = (month) => (isMonth(month) ? longMonth(`${month}-15T00:00Z`) : month);
/** @param {string} month @param {number} n */
export const addMonths = (month, n) => new Date(Date.UTC(Number(month.slice(0, 4)), Number(month.slice(5)) - 1 + n)).toISOString().slice(0, 7);

/** What the zone's clocks show, as 2026-10-14T09:30:00. @param {Time} time */
export const wallClock = (time) => sortable(time).replace(" ", "T");
/** @param {Time} time */
export const monthOf = (time) => wallClock(time).slice(0, 7);

/** Reads RFC 3339, or a date or time on the zone's clocks. NaN is neither. @param {string} typed */
export function parseTime(typed) {
  const text = typed.replace(/^(.{10}) /, "$1T");
  if (!/^\d{4}-\d\d-\d\d(T.+)?$/.test(text)) return NaN;
  // An offset's plus sign arrives as a space unless it was escaped.
  if (/T.*(Z|[ +-]\d\d:\d\d)$/.test(text)) return Date.parse(text.replace(" ", "+"));
  const wall = Date.parse(`${text}${text.includes("T") ? "" : "T00:00"}Z`);
  if (Number.isNaN(wall)) return NaN;
  // The offset may change around it. A time that the clocks skip becomes the one after the gap.
  const [before, after] = [wall - DAY, wall + DAY].map((near) => wall - (Date.parse(`${wallClock(near)}Z`) - near));
  return [before, after].find((at) => Date.parse(`${wallClock(at)}Z`) === wall) ?? before;
}

/** @param {Time} time */
export const rfc3339 = (time) => new Date(time).toISOString().replace(".000Z", "Z");

/** @param {Time} from @param {Time} to not included */
export function rangeName(from, to) {
  const last = millis(to) - 1, sameDay = fullDay(from) === fullDay(last);
  if (clock(from) === "00:00" && clock(to) === "00:00" && last - millis(from) > HOUR) return sameDay ? dayName(from) : `${shortDay(from)} – ${fullDay(last)}`;
  return `${dayName(from)}, ${clock(from)} – ${sameDay ? "" : `${dayName(to)}, `}${clock(to)}`;
}
