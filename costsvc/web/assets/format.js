// Amounts stay decimal strings: they are added as integers, and Intl formats a string without making a float of it.
// Only lengths and percentages are floats.

/** @typedef {string} Amount a decimal number */

const PLACES = 18;
export const LOCALE = "en-GB";

/** @param {Amount} amount */
function toUnits(amount) {
  const [whole, fraction = ""] = amount.split(".");
  return BigInt(whole + fraction.padEnd(PLACES, "0").slice(0, PLACES));
}

/** @param {(Amount | undefined)[]} amounts of which the API leaves out some that are 0 @returns {Amount} */
export function sum(amounts) {
  const total = amounts.reduce((units, amount) => units + toUnits(amount ?? "0"), 0n);
  const digits = (total < 0n ? -total : total).toString().padStart(PLACES + 1, "0");
  return `${total < 0n ? "-" : ""}${digits.slice(0, -PLACES)}.${digits.slice(-PLACES).replace(/0+$/, "").padEnd(2, "0")}`;
}

/** @param {Amount | undefined} amount */
export const isZero = (amount) => toUnits(amount ?? "0") === 0n;

/** @type {Map<string, Intl.NumberFormat>} */
const formats = new Map();

/** Making a format costs far more than using it. @param {Amount | number} value @param {Intl.NumberFormatOptions} options */
function formatted(value, options, locale = LOCALE) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat(locale, options));
  return formats.get(key).format(/** @type {number} */ (value));
}

// Each function below gives null for what is unknown.

/** @param {Amount | number | null} amount @param {string} currency */
export const money = (amount, currency, least = 2, most = least) =>
  (amount == null ? null : formatted(amount, { style: "currency", currency, minimumFractionDigits: least, maximumFractionDigits: most }));

/** Does not round a small amount to nothing. @param {Amount | number | null} amount @param {string} currency */
export const smallMoney = (amount, currency) => (amount == null || Number(amount) === 0 || Math.abs(Number(amount)) >= 0.1
  ? money(amount, currency) : formatted(amount, { style: "currency", currency, minimumSignificantDigits: 2, maximumSignificantDigits: 2 }));

/** @param {Amount | number | null} n */
export const count = (n, places = 1) => (n == null ? null : formatted(n, { maximumFractionDigits: places }));
/** @param {Amount | number | null} n */
export const compact = (n) => (n == null ? null : formatted(n, { notation: "compact", maximumSignificantDigits: 3 }, "en"));
/** @param {Amount | number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

/** Only the whole is 100%: coverage that falls just short must not look complete. @param {Amount | number | null} ratio */
export const percent = (ratio) => (ratio == null ? null : `${(100 * (Number(ratio) < 1 ? Math.min(Number(ratio), 0.999) : Number(ratio))).toFixed(1)}%`);
/** @param {Amount | number} part @param {Amount | number} whole */
export const share = (part, whole) => (Number(whole) > 0 ? percent(Number(part) / Number(whole)) : null);

/** @param {Amount | number | null} given seconds */
export function duration(given) {
  if (given == null) return null;
  const seconds = Number(given), size = Math.abs(seconds);
  const [value, unit] = size === 0 ? [0, "s"] : size < 0.9995 ? [1000 * seconds, "ms"] : size < 120 ? [seconds, "s"] : size < 7200 ? [seconds / 60, "min"] : [seconds / 3600, "h"];
  return `${Math.abs(value) >= 100 ? count(value, 0) : formatted(value, { maximumSignificantDigits: 3 })} ${unit}`;
}

/** The length of a chart's step, which is a whole number of some unit. @param {number} seconds */
export function stepName(seconds) {
  const [size, unit] = Object.entries({ day: 86_400, hour: 3600, minute: 60, second: 1 }).map(([name, length]) => [seconds / length, name]).find(([n]) => Number.isInteger(n)) ?? [seconds, "second"];
  return plural(size, String(unit));
}

/** A name of the API as words. @param {string} name */
export const words = (name) => name.replaceAll("_", " ");
/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string[]} names */
export const few = (names) => `${names.slice(0, 5).join(", ")}${names.length > 5 ? ` and ${count(names.length - 5)} more` : ""}`;

/** @template R @param {R[]} rows @param {(row: R) => number} figure */
export const total = (rows, figure) => rows.reduce((n, row) => n + figure(row), 0);
