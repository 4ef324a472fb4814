// What an id finds: a request, or else a run.
import { get } from "./api.js";
import { troubleOf } from "./calls.js";
import { csvLink } from "./csv.js";
import { dimensionName, valueLabel } from "./dimensions.js";
import { byId, code, fact, html, legend, muted, outLink, unknown } from "./dom.js";
import { count, duration, money, plural, share, words } from "./format.js";
import { awaited, card, optional } from "./panel.js";
import { phaseMeter, phasesOf } from "./phases.js";
import { link, param } from "./route.js";
import { runPanels } from "./run.js";
import { between } from "./selection.js";
import { clockSeconds, fullDay, HOUR, millis } from "./time.js";

/** @import { Rates, Request, Requests } from "./types.js" */

const MOST_CARDS = 3;
const IDS = { trace_id: "Trace id", call_id: "Call id", response_id: "Response id", litellm_trace_id: "LiteLLM trace id" };

/** @param {Request} request @param {string} currency */
function costFact(request, currency) {
  if (request.cost != null) return fact("Cost", money(request.cost, currency, 2, 8), request.pool && ["pool ", link({ view: "pools", pool: request.pool }, request.pool)]);
  if (request.unpriced_cause) return fact("Cost", null, request.pool ? `pool ${request.pool} is ${request.unpriced_cause}` : request.unpriced_cause);
  if (request.pricing !== "external" || request.gateway_cost_usd == null) return fact("Cost", null, request.usage === "missing" ? "no token counts" : "no pool prices it");
  /** @param {Rates} rates */
  const converted = ({ usd_rate: rate, currency: own }) => own !== "USD" &&
    (rate == null ? `; no rate to ${own}` : `; about ${money(Number(request.gateway_cost_usd) / Number(rate), own, 2, 8)} at ${rate} USD per ${own}`);
  return fact("Cost", money(request.gateway_cost_usd, "USD", 2, 8), ["outside provider", optional(get("rates", { at: request.end }), converted)]);
}

/** @param {Request} request */
function timing({ duration_seconds: all, caller_first_token_seconds: waited, time_to_first_token_seconds: engine, retried }) {
  if (waited == null) return `${duration(all)} in all`;
  return `${duration(all)} in all, first token after ${duration(waited)}${retried && waited > engine ? ` (${duration(engine)} into the attempt that succeeded)` : ""}`;
}

/** @param {Request} request @param {string} currency */
function requestCard(request, currency) {
  const around = between(millis(request.end) - HOUR, millis(request.end) + HOUR);
  const others = (/** @type {string} */ name, value = request[name]) => link({ view: "requests", ...around, [name]: value }, valueLabel(name, value, request[`${name}_alias`]));
  const label = (/** @type {string} */ name) => request[name] && fact(dimensionName(name), others(name));
  const langfuse = outLink(request.langfuse_url, "Open in Langfuse");
  const kept = byId("sample") ? "the demo’s stand-in has no pages" : request.kept_for ? `kept: ${words(request.kept_for)}` : "if sampling kept it";
  return card({ title: [timing(request), " ", troubleOf(request)], note: `Ended ${fullDay(request.end)}, ${clockSeconds(request.end)}` },
    html("div", { class: "request stack" }, phaseMeter(request),
      legend(phasesOf(request).map(({ name, colour, seconds }) => ({
        colour, text: [`${name} `, seconds == null ? unknown() : [html("strong", {}, duration(seconds)), " ", html("span", { class: "muted" }, share(seconds, request.duration_seconds))]],
      })))),
    html("dl", { class: "facts" },
      fact("Status", valueLabel("status", request.status), request.error_type && `${request.status === "ok" ? "after " : ""}${request.error_type}`),
      fact("Model", request.model ? others("model") : null, request.public_model !== request.model && request.public_model),
      fact("Engine", request.engine ? others("engine") : request.status === "cache_hit" ? "none" : null), request.replica !== request.engine && label("replica"),
      request.usage === "missing" ? fact("Tokens", null)
        : fact("Tokens", `${count(request.input_tokens)} in, ${count(request.output_tokens)} out`, request.cached_input_tokens > 0 && `${count(request.cached_input_tokens)} cached`),
      request.gpu_seconds != null && fact("GPU time", duration(request.gpu_seconds)), costFact(request, currency),
      fact("Team", others("team"), request.team_alias && request.team), ["organization", "key", "user", "end_user"].map(label),
      request.session && fact("Session", link({ view: "run", session: request.session }, html("bdi", {}, request.session))),
      request.tags?.length > 0 && fact("Tags", request.tags.map((tag, i) => [i > 0 && ", ", others("tag", tag)]))),
    html("dl", { class: "ids" }, Object.entries(IDS).map(([field, name]) => request[field] && fact(name, code(request[field])))),
    html("p", { class: "links" }, request.trace_id && link({ view: "run", id: request.trace_id }, "All calls of this trace"),
      langfuse && html("span", {}, langfuse, html("span", { class: "muted" }, ` (${kept})`)),
      request.langfuse_url_missing && html("span", { class: "muted" }, `No link to Langfuse: ${request.langfuse_url_missing}`)));
}

/** @returns {import("./panel.js").View} */
export function requestView() {
  const id = param("id");
  /** @param {Requests} answer */
  function draw({ requests, currency }) {
    const meant = requests.filter((request) => request.span_id === param("span")), shown = meant.length > 0 ? meant : requests;
    if (shown.length === 0 || shown.length > MOST_CARDS) return runPanels({ id });
    return [shown.length > 1 && muted(`${plural(shown.length, "request")} with this id.`), shown.map((request) => requestCard(request, currency))];
  }
  const body = awaited("the request", get("requests", { id }), draw, "wide");
  body.id = "request";
  return { title: "Where the time went", subtitle: id, controls: csvLink("run", { id }), body };
}
