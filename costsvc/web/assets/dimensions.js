import { html, inOrder } from "./dom.js";
import { capital, words } from "./format.js";

/** What requests can be grouped and filtered by, under the API's names. */
export const DIMENSIONS = {
  team: "Team", organization: "Organisation", cost_centre: "Cost centre", key: "Key", user: "User", end_user: "End user", session: "Session",
  tag: "Tag", model: "Model", pool: "Pool", engine: "Engine", replica: "Replica", status: "Status", outcome: "Outcome",
};

/** What a list can be sorted by, and a filter can bound. */
export const MEASURES = { duration: "Duration", first_token: "First token", queue: "Queue", cost: "Cost", tokens: "Tokens" };

/** @param {string} dimension */
export const dimensionName = (dimension) => (Object.hasOwn(DIMENSIONS, dimension) ? DIMENSIONS[dimension] : capital(words(dimension)));

/** Shortens a long name. @param {string} name */
const legible = (name) => inOrder(name.replace(/^(.{44}).{5,}(.{12})$/su, "$1…$2"));

/** @type {Map<string, string>} */
const aliases = new Map();

/** A value as people know it. An alias is remembered, since an address has only the id. @param {string} dimension @param {string} value @param {string} [alias] */
export function valueName(dimension, value, alias) {
  const key = `${dimension}=${value}`;
  if (alias) aliases.set(key, alias);
  if (!value) return dimension === "team" ? "Unattributed" : `No ${dimensionName(dimension).toLowerCase()}`;
  if (dimension === "status" || dimension === "outcome") return value === "ok" ? "Succeeded" : capital(words(value));
  return legible(aliases.get(key) ?? (dimension === "key" && /^[0-9a-f]{64}$/.test(value) ? value.slice(0, 12) : value));
}

/** valueName, kept from turning the text around it. @param {string} dimension @param {string} value @param {string} [alias] */
export const valueLabel = (dimension, value, alias) => html("bdi", { title: value || null }, valueName(dimension, value, alias));
