import { fill, html, muted } from "./dom.js";
import { refresh } from "./route.js";

/** @import { Content } from "./dom.js" */
/** @typedef {{title: string, subtitle?: Content, controls?: Content, body: Content}} View */

/**
 * A place for what an answer becomes, or for its failure. Each view makes its own, so a late answer lands in none that is shown.
 * @template T @param {string} what @param {Promise<T>} answer @param {(answer: T) => Content} draw @param {string} kind a class
 */
export function awaited(what, answer, draw, kind = "") {
  const place = html("div", { class: `stack ${kind}`, "aria-busy": true }, html("p", { class: "loading" }, "Loading…"));
  answer.then(draw).catch((error) => html("p", { class: "notice error", role: "alert" },
    `Could not load ${what}: ${error.message.replace(/[^.?]$/, "$&.")} `, html("button", { class: "quiet", onclick: refresh }, "Try again"),
  )).then((content) => {
    fill(place, content).removeAttribute("aria-busy");
    place.dispatchEvent(new Event("loaded", { bubbles: true }));
  });
  return place;
}

/** Content that can be done without, or whose failure another place shows. @template T @param {Promise<T>} answer @param {(answer: T) => Content} draw */
export function optional(answer, draw) {
  const place = html("span", { class: "contents" });
  answer.then((value) => fill(place, draw(value)).dispatchEvent(new Event("loaded", { bubbles: true })), () => {});
  return place;
}

/** @param {{id?: string, title: Content, note?: Content, actions?: Content}} heading @param {...Content} body */
export const card = ({ id, title, note, actions }, ...body) => html("section", { class: "card", id },
  html("div", { class: "heading" }, html("div", {}, html("h2", {}, title), note && muted(note)), actions && html("div", { class: "actions" }, actions)),
  body);
