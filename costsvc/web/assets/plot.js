// What the charts share: a frame with time along it, and a cursor that pointer and keyboard move alike.
import { fill, html, svg } from "./dom.js";
import { clock, DAY, HOUR, MINUTE, shortDay, shortMonth, wallClock } from "./time.js";

/** @import { Content } from "./dom.js" */
/** @typedef {{left: number, right: number, bottom: number, top: number}} Cells Both ends are included, and row 0 is the lowest. */
/** @typedef {{x: (column: number) => number, y: (share: number) => number}} Frame y takes a share of the height. */
/**
 * @typedef {object} Plot
 * @property {string} id
 * @property {string} label
 * @property {number[]} edges the times between the columns, with the first and the last
 * @property {number} rows
 * @property {{at: number, text: string}[]} ticks at a share of the height
 * @property {(frame: Frame) => Content} draw
 * @property {(cells: Cells) => Content} describe
 * @property {(cells: Cells) => void} pick
 * @property {Cells} [marked]
 */

const TOP = 8, BOTTOM = 24, LABEL_WIDTH = 64, CHARACTER_WIDTH = 7;

/** @param {number} unit @param {number[]} multiples @param {(wall: string, n: number) => boolean} isRound whether a time on the wall clock gets a label */
const spacings = (unit, multiples, isRound) => multiples.map((n) => ({ spacing: n * unit, isRound: (/** @type {string} */ wall) => isRound(wall, n) }));

/** Ways to label time, from the finest. Weeks begin on Monday, which the fifth day of 1970 was. */
const SPACINGS = [
  ...spacings(MINUTE, [1, 5, 10, 15, 30], (wall, n) => wall.endsWith(":00") && Number(wall.slice(14, 16)) % n === 0),
  ...spacings(HOUR, [1, 2, 3, 6, 12], (wall, n) => wall.endsWith(":00:00") && Number(wall.slice(11, 13)) % n === 0),
  ...spacings(DAY, [1, 2, 7, 14], (wall, n) => wall.endsWith("00:00:00") && (Date.parse(wall.slice(0, 10)) / DAY - 4) % n === 0),
  ...spacings(30 * DAY, [1, 2, 3, 6], (wall, n) => wall.endsWith("01T00:00:00") && Number(wall.slice(5, 7)) % n === 1 % n),
];

/** @param {number[]} edges @param {number} width @returns {{column: number, text: string}[]} */
function timeLabels(edges, width) {
  const least = ((edges.at(-1) - edges[0]) * LABEL_WIDTH) / width, walls = edges.map(wallClock);
  const { spacing, isRound } = SPACINGS.find((way) => way.spacing >= least) ?? SPACINGS.at(-1);
  let columns = [...edges.keys()].filter((i) => isRound(walls[i]));
  const onRound = columns.length >= 2;
  if (!onRound) columns = [...edges.keys()].filter((i) => i % Math.ceil((1.5 * LABEL_WIDTH * edges.length) / width) === 0);
  const name = (/** @type {number} */ i) => (onRound && spacing >= 30 * DAY ? shortMonth : spacing >= DAY || walls[i].endsWith("00:00:00") ? shortDay : clock)(edges[i]);
  // A day's name stands under the middle of its bar.
  const shift = edges.length > 3 && edges[2] - edges[1] >= 23 * HOUR ? 0.5 : 0;
  return columns.map((column) => ({ column: column + shift, text: name(column) }));
}

/** @param {number} n @param {number} length */
const within = (n, length) => Math.min(Math.max(n, 0), length - 1);

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1], PageUp: [-10, 0], PageDown: [10, 0], Home: [-Infinity, 0], End: [Infinity, 0] };

/** @param {Plot} plot */
export function plot({ id, label, edges, rows, ticks, draw, describe, pick, marked }) {
  const columns = edges.length - 1, left = 10 + CHARACTER_WIDTH * Math.max(...ticks.map((tick) => tick.text.length));
  const picture = svg("svg", { "aria-hidden": true }), cursor = svg("rect", { class: "cursor" });
  const tip = html("div", { class: "tip", "aria-live": "polite" });
  const element = html("div", {
    id, class: "plot", tabindex: 0, role: "application", "aria-label": `${label}. The arrow keys move, with Shift they select more, and Enter chooses.`,
  }, picture, tip);

  /** @type {Frame} */
  let frame;
  /** @type {number[] | null} where the selection began, and where it is now, as column and row */
  let anchor = null, head = null;
  let dragging = false, width = 0, height = 0;

  /** @returns {Cells} */
  const selected = () => ({ left: Math.min(anchor[0], head[0]), right: Math.max(anchor[0], head[0]), bottom: Math.min(anchor[1], head[1]), top: Math.max(anchor[1], head[1]) });
  /** @param {Cells} cells */
  const boxOf = (cells) => ({
    x: frame.x(cells.left), width: frame.x(cells.right + 1) - frame.x(cells.left),
    y: frame.y((cells.top + 1) / rows), height: frame.y(cells.bottom / rows) - frame.y((cells.top + 1) / rows),
  });

  /** @param {number[] | null} to @param {boolean} extending */
  function move(to, extending = false) {
    if (String([extending ? anchor : to, to]) === String([anchor, head])) return;
    [anchor, head] = [(extending && (anchor ?? head)) || to, to];
    const box = head ? boxOf(selected()) : { x: 0, y: 0, width: 0, height: 0 };
    for (const [name, value] of Object.entries(box)) cursor.setAttribute(name, String(value));
    fill(tip, head && describe(selected()));
    const after = box.x + box.width + 12;
    tip.style.left = `${after + tip.offsetWidth <= width ? after : Math.max(0, box.x - 12 - tip.offsetWidth)}px`;
  }

  /** @param {PointerEvent} event */
  function cellAt(event) {
    const bounds = picture.getBoundingClientRect();
    return [
      within(Math.floor(((event.clientX - bounds.left - left) / (width - left)) * columns), columns),
      within(Math.floor(((height - BOTTOM - event.clientY + bounds.top) / (height - BOTTOM - TOP)) * rows), rows),
    ];
  }

  // A finger cannot hover, so its first tap shows the figures and the second chooses.
  let onlyShows = false;
  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    onlyShows = event.pointerType === "touch" && String(head) !== String(cellAt(event));
    dragging = true;
    element.setPointerCapture(event.pointerId);
    move(cellAt(event));
  };
  element.onpointermove = (event) => move(cellAt(event), dragging);
  element.onpointerup = () => {
    if (dragging && head && !(onlyShows && String(anchor) === String(head))) pick(selected());
    dragging = false;
  };
  element.onpointercancel = element.onblur = () => {
    dragging = false;
    move(null);
  };
  element.onpointerleave = (event) => event.pointerType === "touch" || move(null);
  element.onkeydown = (event) => {
    const step = !event.altKey && STEPS[event.key];
    if (step) move(head ? [within(head[0] + step[0], columns), within(head[1] + step[1], rows)] : [event.key === "Home" ? 0 : columns - 1, Math.floor(rows / 2)], event.shiftKey && head !== null);
    else if (event.key === "Enter" && head) pick(selected());
    else if (event.key === "Escape") element.onblur(null);
    else return;
    event.preventDefault();
  };

  // Drawing at the real width keeps the labels readable on a phone.
  const resizing = new ResizeObserver(() => {
    if (!element.isConnected) return resizing.disconnect();
    ({ clientWidth: width, clientHeight: height } = element);
    if (width <= left) return;
    frame = { x: (column) => left + ((width - left) * column) / columns, y: (share) => height - BOTTOM - (height - BOTTOM - TOP) * share };
    move(null);
    fill(picture,
      ticks.map(({ at, text }) => [svg("line", { x1: left, x2: width, y1: frame.y(at), y2: frame.y(at) }), svg("text", { x: left - 8, y: frame.y(at) + 4, "text-anchor": "end" }, text)]),
      timeLabels(edges, width - left).filter(({ column }) => frame.x(column) < width - 18)
        .map(({ column, text }) => svg("text", { x: frame.x(column), y: height - 6, "text-anchor": "middle" }, text)),
      draw(frame), marked && svg("rect", { class: "marked", ...boxOf(marked) }), cursor);
  });
  resizing.observe(element);
  return element;
}
