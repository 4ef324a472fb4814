// A table of single requests.
import { valueLabel } from "./dimensions.js";
import { badge, html } from "./dom.js";
import { compact, duration, smallMoney, words } from "./format.js";
import { phaseBar } from "./phases.js";
import { changed, link, param } from "./route.js";
import { table } from "./table.js";
import { clockSeconds, shortDay } from "./time.js";

/** @import { Request } from "./types.js" */

/** Other ids than the call's can be shared, so the span tells the requests apart. @param {Request} request */
const addressOf = (request) => (request.call_id ? { id: request.call_id } : { id: request.response_id || request.trace_id, span: request.span_id || null });

/** @param {Request} request */
export const troubleOf = ({ status, waste, retried }) => [
  (waste || status !== "ok") && badge(words(waste || status), status === "cache_hit" ? "" : "critical"), " ", retried && badge("retried", "warning"),
];

/** Lists are sorted and filtered by the engine's time, which a retry is no part of. @param {Request} request */
const firstToken = ({ time_to_first_token_seconds: engine, caller_first_token_seconds: caller, retried }) =>
  (engine == null ? null : [duration(engine), retried && caller > engine && html("small", { class: "line" }, `${duration(caller)} with retries`)]);

/**
 * @param {string} label @param {Request[]} requests @param {string} currency
 * @param {{sort?: string, sortable?: boolean, narrow?: (dimension: string, value: string) => import("./api.js").Query}} options
 */
export function callsTable(label, requests, currency, { sort = "time", sortable = false, narrow = (dimension, value) => ({ view: "requests", [dimension]: value }) } = {}) {
  const longest = Math.max(...requests.map((request) => request.duration_seconds));
  /** @param {string} name @param {string} measure @param {boolean} always whether a phone shows it even if it is not the order */
  const heading = (name, measure, always = false) => ({
    name: sortable ? link(changed({ sort: sort === `-${measure}` ? measure : `-${measure}` }), name, { id: `sort-${measure}` }) : name,
    sorted: sortable && (sort === measure ? "ascending" : sort === `-${measure}` && "descending"),
    kind: always || sort.endsWith(measure) ? "" : "minor",
  });
  const value = (/** @type {string} */ dimension, /** @type {Request} */ request) =>
    link(narrow(dimension, request[dimension] ?? ""), valueLabel(dimension, request[dimension], request[`${dimension}_alias`]), { class: "figure" });
  return html("div", { class: "calls" }, table(label, [
    {
      name: sortable ? link(changed({ sort: "time" }), "Ended", { id: "sort-time" }) : "Ended", sorted: sortable && sort === "time" && "ascending", kind: "time",
      cell: (request) => [link(addressOf(request), `${shortDay(request.end)} ${clockSeconds(request.end)}`), html("small", { class: "line" }, troubleOf(request))],
    },
    { name: "Team", kind: "text", cell: (request) => [value("team", request), request.key && html("small", { class: "line minor" }, value("key", request))] },
    { name: "Model", kind: "text minor", cell: (request) => [value("model", request), request.replica && html("small", { class: "line" }, value("replica", request))] },
    { name: "Where the time went", kind: "bar", cell: (request) => phaseBar(request, longest) },
    { ...heading("Duration", "duration", sort === "time"), cell: (request) => duration(request.duration_seconds) },
    { ...heading("First token", "first_token"), cell: firstToken },
    { ...heading("Queue", "queue"), cell: (request) => duration(request.queue_seconds) },
    { ...heading("Tokens", "tokens"), cell: (request) => (request.usage === "missing" ? null : compact(request.input_tokens + request.output_tokens)) },
    { ...heading("Cost", "cost"), cell: (request) => (request.cost == null && request.pricing === "external" ? "provider" : smallMoney(request.cost, currency)) },
  ], requests, { first: requests.length }));
}

/** @param {string | undefined} next the API's cursor */
export const pager = (next) => html("p", { class: "links" },
  param("after") && link(changed({}), "Back to the first", { id: "first" }), next && link(changed({ after: next }), "Next page", { id: "next" }));
