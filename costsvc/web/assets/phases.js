// Where a request's time went.
import { html, legend, meter } from "./dom.js";
import { duration, total } from "./format.js";

/** @import { Request } from "./types.js" */
/** @typedef {{name: string, colour: string, seconds: number | null}} Phase */

export const phaseLegend = () => legend([
  { colour: "queue", text: "Queue" }, { colour: "prefill", text: "Prefill" }, { colour: "decode", text: "Decode" },
  { colour: "gateway", text: "Gateway" }, { colour: "retries", text: "Earlier attempts" }, { colour: "unmetered", text: "Not broken down" },
]);

/** The phases in order. They add up to the duration, and what no span accounts for is nobody's fault. @param {Request} request @returns {Phase[]} */
export function phasesOf(request) {
  if (request.status === "cache_hit") return [{ name: "Gateway", colour: "gateway", seconds: request.duration_seconds }];
  const known = [
    request.retried && { name: "Earlier attempts", colour: "retries", seconds: request.failed_attempts_seconds },
    { name: "Queue", colour: "queue", seconds: request.queue_seconds },
    { name: "Prefill", colour: "prefill", seconds: request.prefill_seconds },
    { name: "Decode", colour: "decode", seconds: request.decode_seconds },
    { name: "Gateway and network", colour: "gateway", seconds: request.gateway_seconds },
  ].filter(Boolean);
  const rest = request.duration_seconds - total(known, (phase) => phase.seconds ?? 0);
  return rest > 1e-4 ? [...known, { name: "Not broken down", colour: "unmetered", seconds: rest }] : known;
}

/** @param {Request} request */
export function phaseMeter(request) {
  const phases = phasesOf(request);
  return meter(phases.map(({ name, seconds }) => `${name} ${duration(seconds) ?? "unknown"}`).join(", "), phases.map(({ colour, seconds }) => ({ colour, size: seconds ?? 0 })));
}

/** The phases on a track that other requests share. @param {Request} request @param {number} scale the track's seconds */
export const phaseBar = (request, scale) => html("div", { class: "track", "--size": request.duration_seconds / scale || 0 }, phaseMeter(request));
