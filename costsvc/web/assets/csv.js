import { address } from "./api.js";
import { html } from "./dom.js";

/** @import { Query } from "./api.js" */
/** @typedef {string | number | boolean | null | undefined} Cell */

/** A link to a route's own CSV. @param {string} route @param {Query} query */
export const csvLink = (route, query) =>
  html("a", { class: "csv", href: address(route, { ...query, format: "csv" }), download: `gputoll-${route}.csv` }, "CSV");

/** Text that a spreadsheet could read as a formula gets an apostrophe, as in the service's files. @param {Cell} cell */
function quoted(cell) {
  const text = String(cell ?? "");
  if (/^(-?\d+(\.\d+)?(e-\d+)?)?$/.test(text)) return text;
  return `"${(/^(\s*[=+\-@＝＋－＠]|[\t\r\n'])/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

/** A button that saves rows which no route has as CSV. @param {string} name @param {Record<string, Cell>[]} rows all with the same keys */
export const csvButton = (name, rows) => rows.length > 0 && html("button", {
  class: "csv",
  onclick() {
    const text = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => `${cells.map(quoted).join(",")}\r\n`).join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    html("a", { href, download: `gputoll-${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  },
}, "CSV");
