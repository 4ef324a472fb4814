import { get } from "./api.js";
import { csvButton } from "./csv.js";
import { badge, code, fill, html, muted, withCode } from "./dom.js";
import { plural } from "./format.js";
import { awaited, card } from "./panel.js";
import { href, link } from "./route.js";
import { FILTERS } from "./selection.js";
import { HOUR, millis, moment, rfc3339 } from "./time.js";

/** @import { Alert } from "./types.js" */

const REFRESH_MS = 30_000;
const watchers = new EventTarget();

/** @param {Alert} alert */
const isFiring = (alert) => alert.state === "firing";

/** The alert's own link, kept on this host, or else the traffic that its labels name. @param {Alert} alert */
function leadOf({ labels, since, why }) {
  const query = URL.canParse(why ?? "") && new URL(why).search;
  if (query) return html("a", { href: query }, "Find the cause");
  // An alert's cause is not the filter of that name.
  const filters = Object.entries(labels ?? {}).filter(([name]) => name !== "cause" && FILTERS.includes(name));
  return filters.length > 0 && html("a", { href: href({ view: "explore", from: rfc3339(millis(since) - 6 * HOUR), ...Object.fromEntries(filters) }) }, "See the traffic");
}

/** @param {Alert} alert */
function alertItem(alert) {
  const { name, severity, labels, summary, fix, stale, since } = alert, level = severity === "critical" ? "critical" : "warning";
  const [advice, command] = fix.split(/(?<=run: )(gputoll why .*)$/s);
  return html("li", { class: isFiring(alert) ? level : "pending" },
    html("div", { class: "tags" }, html("strong", {}, name), isFiring(alert) ? badge(severity, level) : badge("pending"),
      Object.entries(labels ?? {}).map(([label, value]) => code(`${label}: ${value}`)), html("small", {}, `since ${moment(since)}`)),
    html("p", {}, summary, stale && " (Last known: the source does not answer.)"),
    muted(withCode(advice), command && html("code", { class: "command" }, command)),
    html("p", { class: "links" }, leadOf(alert), html("a", { href: `runbooks/${encodeURIComponent(name)}` }, "Runbook")));
}

/** A card that follows the alerts while it is shown. @param {(alerts: Alert[]) => import("./dom.js").Content} draw */
function liveCard(draw) {
  const body = html("div"), listening = new AbortController();
  let drawn = "";
  const show = (/** @type {Promise<{alerts: Alert[]}>} */ answer) => fill(body, awaited("the alerts", answer, ({ alerts }) => {
    drawn = JSON.stringify(alerts);
    return draw(alerts);
  }));
  watchers.addEventListener("asked", async (event) => {
    const answer = /** @type {CustomEvent} */ (event).detail, text = await answer.then(({ alerts }) => JSON.stringify(alerts), () => null);
    // A refresh that changes nothing must not take the focus from a link.
    if (!body.isConnected) listening.abort();
    else if (text !== drawn) {
      drawn = "";
      show(answer);
    }
  }, { signal: listening.signal });
  return card({ id: "alerts", title: "Alerts now" }, show(get("alerts")));
}

/** @param {Alert[]} alerts */
const list = (alerts) => (alerts.length > 0 ? html("ul", { class: "alerts" }, alerts.map(alertItem)) : html("p", { class: "calm" }, "Nothing is firing."));

/** The first few that fire. */
export const firingCard = () => liveCard((alerts) => {
  const shown = alerts.filter(isFiring).slice(0, 2), rest = alerts.length - shown.length;
  return [list(shown), rest > 0 && muted(link({ view: "alerts" }, `${plural(rest, "more alert")}, firing or pending`))];
});

/** @returns {import("./panel.js").View} */
export const alertsView = () => ({
  title: "Alerts",
  subtitle: "Refreshed every 30 seconds",
  body: liveCard((alerts) => [list(alerts), html("div", { class: "actions" }, csvButton("alerts",
    alerts.map(({ name, state, severity, since, labels, summary, fix }) => ({ name, state, severity, since, labels: JSON.stringify(labels), summary, fix }))))]),
});

/** Reports how many alerts fire, now and then again and again. @param {(firing: number | null) => void} report */
export function watchAlerts(report) {
  const ask = () => {
    const answer = get("alerts", {}, null);
    answer.then(({ alerts }) => report(alerts.filter(isFiring).length), () => report(null));
    watchers.dispatchEvent(new CustomEvent("asked", { detail: answer }));
  };
  setInterval(() => document.hidden || ask(), REFRESH_MS);
  ask();
}
