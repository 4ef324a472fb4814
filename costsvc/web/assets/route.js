// The address holds all state, so that any view can be shared and the browser's history works.
import { encode } from "./api.js";
import { html } from "./dom.js";

/** @import { Query } from "./api.js" */
/** @import { Attributes, Content } from "./dom.js" */

/** @param {string} name */
export const param = (name) => new URLSearchParams(location.search).get(name)?.trim() ?? "";

/** Those of the names that the address has, or all. @param {string[]} [names] @returns {Record<string, string[]>} */
export function params(names) {
  const all = new URLSearchParams(location.search);
  return Object.fromEntries((names ?? [...all.keys()]).filter((name) => all.has(name)).map((name) => [name, all.getAll(name)]));
}

/** One of a table's keys, whatever the address says. @template {string} K @param {string} name @param {Record<K, unknown>} choices @param {NoInfer<K>} fallback */
export const choice = (name, choices, fallback) => (Object.hasOwn(choices, param(name)) ? /** @type {K} */ (param(name)) : fallback);

/** @param {Query} query */
export const href = (query) => `?${encode(query)}`;

/** The present address with some changes. @param {Query} changes @returns {Query} */
export const changed = (changes) => ({ ...params(), after: null, offset: null, ...changes });

/** @param {Query} query @param {Content} text @param {Attributes} attributes */
export const link = (query, text, attributes = {}) => html("a", { href: href(query), ...attributes }, text);

/** Links of which one is the present choice. @param {string} name the parameter @param {string} label @param {string[][]} options @param {string} chosen @param {Query} also */
export const tabs = (name, label, options, chosen, also = {}) => html("nav", { class: "tabs", "aria-label": label },
  options.map(([value, text]) => link(changed({ ...also, [name]: value }), text, { id: `${name}-${value}`, "aria-current": value === chosen })));

export const refresh = () => dispatchEvent(new Event("navigated"));

/** @param {string} search */
function push(search) {
  const url = new URL(document.URL);
  url.search = search;
  if (url.href !== document.URL) history.pushState(null, "", url);
  refresh();
}

/** @param {Query} query */
export const go = (query) => push(encode(query));

/** Calls show now and whenever the address changes. Links within the page load no document. @param {() => void} show */
export function startRouter(show) {
  addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target).closest("a")?.getAttribute("href");
    if (!target?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    push(target);
  });
  addEventListener("popstate", show);
  addEventListener("navigated", show);
  show();
}
