import { fill, html, unknown } from "./dom.js";
import { count } from "./format.js";

/** @import { Content } from "./dom.js" */
/**
 * @template R
 * @typedef {object} Column
 * @property {Content} name
 * @property {(row: R) => Content} cell null is unknown
 * @property {string} [kind] classes: "text" wraps and aligns left, "bar" holds a bar, and "minor" is left out on a phone
 * @property {string | false} [sorted] "ascending" or "descending"
 */

const MORE_ROWS = 500;

/**
 * A table whose first column is the rows' heading. Rows past the first few wait behind a button.
 * @template R @param {string} label @param {(Column<R> | false)[]} given @param {R[]} rows @param {{footer?: R, first?: number}} options
 */
export function table(label, given, rows, { footer, first = 25 } = {}) {
  const columns = given.filter((column) => column !== false);
  const draw = (/** @type {R} */ row) => html("tr", {}, columns.map(({ cell, kind }, i) =>
    html(i === 0 ? "th" : "td", { scope: i === 0 && "row", class: kind }, cell(row) ?? unknown())));
  const body = html("tbody", {}, rows.slice(0, first).map(draw));
  const more = html("button", { class: "quiet more" });
  const offer = () => {
    const left = rows.length - body.rows.length;
    fill(more, left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${count(rows.length)}` : `Show all ${count(rows.length)}`).hidden = left === 0;
  };
  more.onclick = () => {
    const added = rows.slice(body.rows.length, body.rows.length + MORE_ROWS).map(draw);
    body.append(...added);
    added[0].querySelector("a")?.focus();
    offer();
  };
  offer();
  return html("div", { class: "scroll" },
    html("table", { "aria-label": label },
      html("thead", {}, html("tr", {}, columns.map(({ name, kind, sorted }) => html("th", { scope: "col", class: kind, "aria-sort": sorted }, name)))),
      body, footer && html("tfoot", {}, draw(footer))),
    more);
}
