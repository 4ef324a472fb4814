// The shell: it chooses the view that the address names, and shows it.
import { alertsView, watchAlerts } from "./alerts.js";
import { caller, cancelQuestions } from "./api.js";
import { byId, fill, html, muted } from "./dom.js";
import { exploreView } from "./explore.js";
import { few } from "./format.js";
import { latencyView } from "./latency.js";
import { overview } from "./overview.js";
import { poolsView } from "./pools.js";
import { requestView } from "./request.js";
import { requestsView } from "./requests.js";
import { go, link, param, startRouter } from "./route.js";
import { runView } from "./run.js";
import { inView } from "./selection.js";
import { statementView } from "./statement.js";
import { whyView } from "./why.js";

/** @import { View } from "./panel.js" */

/** Views with a name are in the menu. Those that are `selecting` hand the period and the filters on to each other.
 * @type {Record<string, {name?: string, selecting?: boolean, make: () => View}>} */
const VIEWS = {
  overview: { name: "Overview", make: overview },
  explore: { name: "Explore", selecting: true, make: exploreView },
  latency: { name: "Latency", selecting: true, make: latencyView },
  requests: { name: "Requests", selecting: true, make: requestsView },
  why: { name: "Why", selecting: true, make: whyView },
  pools: { name: "Pools", make: poolsView },
  statement: { name: "Statement", make: statementView },
  alerts: { name: "Alerts", make: alertsView },
  request: { make: requestView },
  run: { make: runView },
};

const main = byId("view"), search = /** @type {HTMLInputElement} */ (byId("id"));
const firing = html("span", { class: "count" });
let shownName = "", focusId = "";

/** @param {string} name @returns {View} */
function viewOf(name) {
  try {
    if (!Object.hasOwn(VIEWS, name)) throw new Error(`there is no view named “${name}”`);
    return VIEWS[name].make();
  } catch (error) {
    const anew = link({ view: Object.hasOwn(VIEWS, name) ? name : null }, "Start again");
    return { title: "This address has a fault", body: html("p", { class: "notice error", role: "alert" }, `Could not read it: ${error.message}. `, anew) };
  }
}

/** @param {string} current */
const menu = (current) => Object.entries(VIEWS).filter(([, view]) => view.name).map(([name, view]) =>
  link(view.selecting && VIEWS[current]?.selecting ? inView(name) : { view: name }, [view.name, name === "alerts" && firing], { "aria-current": name === current && "page" }));

// A control that was used is drawn anew, perhaps only once an answer has come. It gets the focus back unless that has moved on.
function restoreFocus() {
  if (document.activeElement === byId("title")) byId(focusId)?.focus({ preventScroll: true });
  if (!main.querySelector("[aria-busy]")) main.style.minHeight = "";
}

function show() {
  cancelQuestions();
  const name = param("view") || (param("id") ? "request" : param("month") ? "statement" : "overview");
  const { title, subtitle, controls, body } = viewOf(name), stays = name === shownName;
  focusId = stays && main.contains(document.activeElement) ? document.activeElement.id : "";
  main.style.minHeight = focusId ? `${main.offsetHeight}px` : ""; // keeps the scroll position while answers load
  document.title = [title, typeof subtitle === "string" && subtitle, "gputoll"].filter(Boolean).join(" · ");
  search.value = param("id");
  fill(byId("views"), menu(name));
  fill(main, html("div", { class: "title" }, html("div", {}, html("h1", { id: "title", tabindex: -1 }, title), subtitle && muted(subtitle)), controls), body);
  if (shownName) byId("title").focus({ preventScroll: true });
  if (!focusId) scrollTo(0, 0);
  restoreFocus();
  shownName = name;
}

main.addEventListener("loaded", restoreFocus);
byId("skip").onclick = () => byId("title").focus();
byId("search").onsubmit = (event) => {
  event.preventDefault();
  if (search.value.trim()) go({ id: search.value.trim() });
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || /** @type {Element} */ (event.target).closest("input, select, dialog")) return;
  event.preventDefault();
  search.focus();
  search.select();
});
caller.then(({ name, scoped, teams = [], organizations = [] }) =>
  fill(byId("caller"), name && ` Signed in as ${name}.`, scoped && ` You see only ${few([...organizations, ...teams])}.`));
watchAlerts((n) => fill(firing, n > 0 && String(n)));
startRouter(show);
