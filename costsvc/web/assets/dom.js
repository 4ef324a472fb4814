// Every element is made here. Strings become text nodes, so nothing from the API is ever read as markup.

/** @typedef {Node | string | false | 0 | null | undefined | Content[]} Content What a condition left out is skipped. */
/** @typedef {Record<string, string | number | boolean | null | undefined | Function>} Attributes A function is a listener. */

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/** Shows the characters with which a name could pass for another, or reverse the rest of its sentence. @param {string} text */
export const inOrder = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

/** @template {Element} E @param {E} element @param {...Content} children */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  const add = (/** @type {Content} */ child) => (Array.isArray(child) ? child.forEach(add) : child && fragment.append(typeof child === "string" ? inOrder(child) : child));
  add(children);
  element.replaceChildren(fragment);
  return element;
}

/** @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes @param {Content} children */
function make(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), (event) => value(event));
    else if (name.startsWith("--")) element.style.setProperty(name, String(value)); // the policy forbids the style attribute
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {...Content} children */
export const html = (tag, attributes = {}, ...children) => make(document.createElement(tag), attributes, children);

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {...Content} children */
export const svg = (tag, attributes = {}, ...children) => make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {...Content} children */
export const muted = (...children) => html("p", { class: "muted" }, children);
/** @param {...Content} children */
export const notice = (...children) => html("p", { class: "notice" }, children);
/** @param {...Content} children */
export const empty = (...children) => html("p", { class: "empty" }, children);
/** @param {string} text */
export const code = (text) => html("code", {}, text);
/** @param {string} colour a class */
export const swatch = (colour) => html("span", { class: `swatch ${colour}` });
export const unknown = () => html("span", { class: "unknown" }, "unknown");
/** @param {string} text @param {"good" | "warning" | "critical" | ""} level */
export const badge = (text, level = "") => html("span", { class: `badge ${level}` }, text);
/** @param {Content[]} items */
export const bullets = (items) => html("ul", { class: "bullets" }, items.map((item) => html("li", {}, item)));

/** Sets what stands between backticks as code. @param {string} text */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? code(part) : part));

/** One entry of a description list. @param {string} name @param {Content} value null is unknown @param {Content} [remark] */
export const fact = (name, value, remark) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value ?? unknown()), remark && html("dd", { class: "remark" }, remark));

/** A link to another site, or nothing when the address is not a web address. @param {string | undefined} href @param {string} text */
export const outLink = (href, text) => /^https?:\/\//i.test(href ?? "") && html("a", { href, target: "_blank", rel: "noreferrer" }, text);

/** A bar of parts. @param {string} label @param {{colour: string, size: number}[]} parts */
export function meter(label, parts) {
  const drawn = parts.filter((part) => part.size > 0), whole = drawn.reduce((total, part) => total + part.size, 0);
  return html("div", { class: "meter", role: "img", "aria-label": label, title: label },
    drawn.map((part) => html("span", { class: part.colour, "--size": (100 * part.size) / whole })));
}

/** @param {number} ratio of the room that it has @param {string} colour */
export const gauge = (ratio, colour = "c1") =>
  html("span", { class: "gauge" }, html("span", { class: colour, "--size": Math.min(Math.max(ratio || 0, 0), 1) }));

/** @param {{colour: string, text: Content}[]} entries */
export const legend = (entries) => html("ul", { class: "key" }, entries.map(({ colour, text }) => html("li", {}, swatch(colour), text)));

/** @param {string} label @param {Content} control */
export const field = (label, control) => html("label", { class: "field" }, html("span", {}, label), control);

/** @param {Attributes} attributes @param {string[][]} options value and name @param {string} chosen @param {(value: string) => void} [choose] */
export function select(attributes, options, chosen, choose) {
  const element = html("select", { ...attributes, onchange: () => choose?.(element.value) },
    options.map(([value, name]) => html("option", { value, selected: value === chosen }, name)));
  return element;
}

/** @param {HTMLFormElement} form @returns {Record<string, string>} */
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));

/** @param {Attributes} attributes @param {(values: Record<string, string>) => void} submit @param {...Content} children */
export function form(attributes, submit, ...children) {
  const element = html("form", attributes, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit(valuesOf(element));
  };
  return element;
}

/** Opens a modal dialog, which leaves the document when it closes. @param {string} title @param {...Content} children */
export function dialog(title, ...children) {
  const element = html("dialog", { "aria-label": title, onclose: () => element.remove() }, html("h2", {}, title), children);
  byId("view").append(element);
  element.showModal();
  return element;
}

/** A dialog's buttons. @param {string} action */
export const dialogButtons = (action) => html("div", { class: "buttons" },
  html("button", { type: "submit" }, action),
  html("button", { type: "button", class: "plain", onclick: (/** @type {Event} */ event) => /** @type {Element} */ (event.target).closest("dialog").close() }, "Cancel"));
