// An agent's run: every call of a trace or session.
import { get } from "./api.js";
import { callsTable, pager } from "./calls.js";
import { csvLink } from "./csv.js";
import { code, empty, fact, html, legend, muted } from "./dom.js";
import { compact, count, duration, isZero, plural, share, smallMoney, sum, total } from "./format.js";
import { costOf } from "./metrics.js";
import { awaited, card } from "./panel.js";
import { phaseLegend } from "./phases.js";
import { link, param, params } from "./route.js";
import { table } from "./table.js";
import { clockSeconds, millis, moment } from "./time.js";

/** @import { Query } from "./api.js" */
/** @import { Run } from "./types.js" */

const PAGE = "25", COSTLIEST = 5, MOST_ROWS = 30;

const WASTE = { timeout: "Timed out", abandoned: "Left by the client", failed_attempt: "Failed after work was done", failed: "Other failures", retried: "Time lost to retries" };

/** @param {Run} run */
function totals({ calls, total: all, currency, duration_seconds: seconds, busy_seconds: busy, start, waste }) {
  const lost = sum(waste.map((kind) => kind.cost)), unknownCalls = total(waste, (kind) => kind.unknown_calls);
  return html("dl", { id: "totals", class: "tiles" },
    fact("Cost", smallMoney(costOf(all), currency), all.unpriced_tokens > 0 ? `${compact(all.unpriced_tokens)} tokens have no price` : all.gpu_seconds != null && `${duration(all.gpu_seconds)} of GPU time`),
    fact("Calls", count(calls), `from ${moment(start)}`),
    fact("Duration", duration(seconds), seconds > 0 && `${share(busy, seconds)} of it in calls`),
    fact("Tokens", compact(all.input_tokens + all.output_tokens), all.input_tokens > 0 && `${share(all.cached_input_tokens, all.input_tokens)} of the input cached`),
    fact("Waste", unknownCalls > 0 && isZero(lost) ? null : smallMoney(lost, currency), unknownCalls > 0 ? `${plural(unknownCalls, "call")} of unknown cost` : plural(total(waste, (kind) => kind.calls), "call")));
}

/**
 * A waterfall, or for a long run one row in which the height is the cost.
 * Its bars are for the pointer: the table of calls has the same links for the keyboard.
 * @param {Run} run
 */
function timeline({ timeline: bars, start, duration_seconds: seconds, currency, costliest }) {
  const at = (/** @type {string} */ time) => (millis(time) - millis(start)) / (1000 * seconds) || 0;
  const costly = new Set(costliest.slice(0, bars.length > COSTLIEST ? COSTLIEST : 0).map((request) => request.call_id || request.response_id || request.trace_id));
  const isLong = bars.length > MOST_ROWS, highest = Math.max(...bars.map((bar) => Number(bar.cost)));
  const note = [
    bars.some((bar) => bar.calls > 1) ? "Each bar is several calls in a row, and leads to the costliest." : "Each bar is a call.",
    isLong && highest > 0 && ` Its height is the cost, up to ${smallMoney(highest, currency)}.`,
  ];
  return card({ id: "timeline", title: "Timeline", note },
    html("div", { class: isLong ? "skyline" : "waterfall", "aria-hidden": true }, bars.map((bar) => link({ id: bar.id },
      html("span", { class: bar.wasted_calls > 0 ? "retries" : costly.has(bar.id) ? "c3" : "c1" }), {
        tabindex: -1, "--start": at(bar.start), "--size": at(bar.end) - at(bar.start), "--cost": highest > 0 ? Number(bar.cost) / highest : 0.5,
        title: `${clockSeconds(bar.start)} · ${plural(bar.calls, "call")} to ${bar.model} · ${bar.unknown_calls === bar.calls ? "cost unknown" : smallMoney(bar.cost, currency)}`,
      }))),
    html("div", { class: "axis" }, [0, 0.25, 0.5, 0.75, 1].map((part) => html("span", {}, duration(part * seconds)))),
    legend([{ colour: "c1", text: "Call" }, { colour: "c3", text: "Among the costliest" }, { colour: "retries", text: "With waste" }]));
}

/** @param {Run} run */
function wasteCard({ waste, currency }) {
  const kinds = waste.filter((kind) => kind.calls > 0);
  return kinds.length > 0 && card({ id: "waste", title: "Waste" }, table("Waste", [
    { name: "Kind", cell: ({ kind }) => WASTE[kind] ?? kind },
    { name: "Calls", cell: ({ calls }) => count(calls) },
    { name: "Time", cell: ({ seconds }) => duration(seconds) },
    { name: "Cost", cell: ({ kind, cost, calls, unknown_calls: unknown }) => (kind === "retried" ? "–" : unknown === calls ? null : `${unknown > 0 ? "at least " : ""}${smallMoney(cost, currency)}`) },
  ], kinds));
}

/** @param {Query} query names the run */
export function runPanels(query) {
  /** @param {Run} run */
  const draw = (run) => (run.calls === 0
    ? html("div", { class: "card" }, empty("No request has the id ", code(String(query.id ?? query.session)), "."),
      muted("Use a trace id, LiteLLM’s trace or call id, the response’s id or a session. A request appears some seconds after it ends and stays for ", code("request_retention"), "."))
    : [
      totals(run), timeline(run), wasteCard(run),
      run.calls > COSTLIEST && run.costliest.length > 0 && card({ id: "costliest", title: "Costliest calls" }, callsTable("Costliest calls", run.costliest.slice(0, COSTLIEST), run.currency, { sort: "-cost" })),
      card({ id: "calls", title: "Every call, in order" }, phaseLegend(), callsTable("Calls", run.requests, run.currency), pager(run.next)),
    ]);
  return awaited("the run", get("run", { ...query, limit: PAGE, after: param("after") || null }), draw, "wide");
}

/** @returns {import("./panel.js").View} */
export function runView() {
  const query = params(["id", "session", "from", "to"]);
  return { title: "Agent run", subtitle: param("id") || `Session ${param("session")}`, controls: csvLink("run", query), body: runPanels(query) };
}
