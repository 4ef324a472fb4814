import { byId, code, fact, fill, html, meter, muted, outLink, swatch, unknown } from "./dom.js";
import { count, duration, moment, money, plural, share, teamName } from "./format.js";

const STATUSES = { ok: "Succeeded", failed: "Failed", cache_hit: "Gateway cache hit" };

// phasesOf splits the duration. What the engine does not account for is the gateway's only when the engine reported every phase.
function phasesOf(request) {
  const engine = [
    { name: "Queue", colour: "c3", seconds: request.queue_seconds },
    { name: "Prefill", colour: "c2", seconds: request.prefill_seconds },
    { name: "Decode", colour: "c1", seconds: request.decode_seconds },
  ];
  const rest = Math.max(0, engine.reduce((left, phase) => left - (phase.seconds ?? 0), request.duration_seconds));
  const hasGateway = request.match_rule !== "alone";
  const complete = engine.every((phase) => phase.seconds != null);
  const name = request.status === "cache_hit" ? "Gateway" : complete && hasGateway ? "Gateway and network" : "Not broken down";
  return [{ name, colour: "others", seconds: rest }, ...(request.status === "cache_hit" ? [] : engine)];
}

function costOf(request, currency) {
  if (request.cost != null) return fact("Cost", money(request.cost, currency, 2, 8), request.pool && `pool ${request.pool}`);
  if (request.unpriced_cause) return fact("Cost", null, `pool ${request.pool} is ${request.unpriced_cause}`);
  if (request.pricing === "external" && request.gateway_cost_usd != null) return fact("Cost", money(request.gateway_cost_usd, "USD", 2, 8), "outside provider");
  return fact("Cost", null, request.usage === "missing" ? "no token counts" : "no pool prices it");
}

function requestView(request, currency) {
  const phases = phasesOf(request);
  const offset = request.end.match(/[+-]\d\d:\d\d$/)?.[0] ?? "";
  const firstToken = duration(request.time_to_first_token_seconds);
  const link = outLink(request.langfuse_url, "Open in Langfuse");
  return html("article", {},
    html("p", {}, html("strong", {}, duration(request.duration_seconds)), " in all", firstToken && `, first token after ${firstToken}`,
      html("span", { class: "muted" }, ` · ended ${moment(request.end)} UTC${offset}`)),
    meter(phases.map((phase) => `${phase.name} ${duration(phase.seconds) ?? "unknown"}`).join(", "), phases.map((phase) => ({ ...phase, size: phase.seconds ?? 0 }))),
    html("ul", { class: "key" }, phases.map(({ name, colour, seconds }) => html("li", {}, swatch(colour), `${name} `,
      seconds == null ? unknown() : html("strong", {}, duration(seconds)), seconds != null && html("span", { class: "muted" }, share(seconds, request.duration_seconds))))),
    html("dl", { class: "facts" },
      fact("Team", teamName(request), request.team_alias && request.team),
      fact("Status", STATUSES[request.status] ?? request.status, [request.error_type, request.retried && "retried"].filter(Boolean).join(", ")),
      fact("Model", request.model || null, request.public_model !== request.model && request.public_model),
      fact("Engine", request.engine || (request.status === "cache_hit" ? "none" : null)),
      request.usage === "missing" ? fact("Tokens", null)
        : fact("Tokens", `${count(request.input_tokens)} in, ${count(request.output_tokens)} out`, request.cached_input_tokens > 0 && `${count(request.cached_input_tokens)} cached`),
      request.gpu_seconds != null && fact("GPU time", duration(Number(request.gpu_seconds))),
      costOf(request, currency)),
    muted("Trace ", code(request.trace_id), link && [" · ", link, byId("sample") ? " (the demo’s stand-in has no pages)" : " (if sampling kept it)"],
      request.langfuse_url_missing && ` · No link to Langfuse: ${request.langfuse_url_missing}`));
}

export function showRequests({ requests, currency }, id) {
  fill(byId("request-body"),
    requests.length === 0 && html("div", { class: "empty" }, html("p", {}, "No request has the id ", code(id), "."),
      muted("Use a trace id, LiteLLM’s trace or call id, or the response’s id. A request appears some seconds after it ends and stays for ", code("request_retention"), ".")),
    requests.length > 1 && muted(`${plural(requests.length, "request")} with this id.`),
    requests.map((request) => requestView(request, currency)));
}
