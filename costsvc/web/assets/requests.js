// The list of requests.
import { get } from "./api.js";
import { callsTable, pager } from "./calls.js";
import { csvLink } from "./csv.js";
import { MEASURES } from "./dimensions.js";
import { field, select } from "./dom.js";
import { noRequests } from "./metrics.js";
import { awaited, card } from "./panel.js";
import { phaseLegend } from "./phases.js";
import { changed, choice, go, param } from "./route.js";
import { periodOf, question } from "./selection.js";
import { filterBar, periodControls } from "./toolbar.js";

const PAGE = "50";

const ORDERS = {
  ...Object.fromEntries(Object.entries(MEASURES).flatMap(([measure, name]) => [[`-${measure}`, `${name}, highest first`], [measure, `${name}, lowest first`]])),
  time: "Oldest first",
};

/** @returns {import("./panel.js").View} */
export function requestsView() {
  const period = periodOf(), sort = choice("sort", /** @type {Record<string, string>} */ (ORDERS), "-duration");
  const query = { ...question(period), sort: sort === "time" ? null : sort };
  /** @param {import("./types.js").Requests} answer */
  const draw = ({ requests, currency, next }) => (requests.length === 0 ? noRequests()
    : [callsTable("Requests", requests, currency, { sort, sortable: true, narrow: (dimension, value) => changed({ [dimension]: value }) }), pager(next)]);
  return {
    title: "Requests", subtitle: period.name, controls: periodControls(period),
    body: [
      filterBar(period),
      card({ id: "requests", title: ORDERS[sort], actions: [field("Order", select({ id: "sort" }, Object.entries(ORDERS), sort, (value) => go(changed({ sort: value })))), csvLink("requests", query)] },
        phaseLegend(), awaited("the requests", get("requests", { ...query, limit: PAGE, after: param("after") || null }), draw)),
    ],
  };
}
