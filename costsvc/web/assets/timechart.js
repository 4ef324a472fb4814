// Figures over time: stacked bars where they add up, and lines where they do not.
import { html, svg, swatch } from "./dom.js";
import { total } from "./format.js";
import { plot } from "./plot.js";
import { rangeName } from "./time.js";

/** @import { Frame } from "./plot.js" */
/** @typedef {{name: string, colour: string, values: (number | null)[]}} Line null is unknown */

const MOST_IN_TIP = 12;

/** Round values from zero to just past the highest. @param {number} highest @param {number} unit of which they are round multiples */
function ticksTo(highest, unit) {
  const power = 10 ** Math.floor(Math.log10(highest / unit / 5));
  const step = unit * power * [1, 2, 5, 10].find((factor) => 5 * factor * power * unit >= highest * 0.999);
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, i) => i * step);
}

/** @param {Line[]} lines @param {Frame} frame @param {number} top */
function bars(lines, { x, y }, top) {
  const slot = x(1) - x(0), gap = slot < 3 ? 0 : Math.max(1, 0.22 * slot), below = lines[0].values.map(() => 0);
  return lines.map(({ colour, values }) => svg("path", {
    class: `bars ${colour}`,
    d: values.map((value, i) => (value > 0 ? `M${x(i) + gap / 2} ${y(below[i] / top)}V${y((below[i] += value) / top)}h${slot - gap}V${y((below[i] - value) / top)}z` : "")).join(""),
  }));
}

/** A line breaks where a value is unknown, and a lone value is a dot. @param {Line[]} lines @param {Frame} frame @param {number} top */
const strokes = (lines, { x, y }, top) => lines.toReversed().map(({ colour, values }) => svg("path", {
  class: `stroke ${colour}`,
  d: values.map((value, i) => (value == null ? "" : `${values[i - 1] == null ? "M" : "L"}${x(i + 0.5)} ${y(value / top)}h0.01`)).join(""),
}));

/** @param {Frame} frame @param {number} from @param {number} to */
const band = ({ x, y }, from, to) => svg("rect", { class: "band", x: x(from), width: x(to) - x(from), y: y(1), height: y(0) - y(1) });

/**
 * @param {object} chart
 * @param {string} chart.id
 * @param {string} chart.label
 * @param {number[]} chart.edges
 * @param {Line[]} chart.lines
 * @param {boolean} chart.stacked
 * @param {(value: number) => string} chart.format
 * @param {(value: number) => string} [chart.formatTick]
 * @param {(highest: number) => number} [chart.unit] what the ticks count in, such as an hour of seconds
 * @param {number} [chart.least] the lowest that the axis may end at
 * @param {(from: number, to: number) => void} chart.pick
 * @param {number} [chart.markFrom] the time from which the chart is shaded
 */
export function timeChart({ id, label, edges, lines, stacked, format, formatTick = format, unit = () => 1, least = 0, pick, markFrom }) {
  const heights = edges.slice(1).map((_, i) => (stacked ? total(lines, (line) => line.values[i] ?? 0) : Math.max(...lines.map((line) => line.values[i] ?? 0))));
  const highest = Math.max(least, ...heights) || 1, ticks = ticksTo(highest, unit(highest)), top = ticks.at(-1);
  return plot({
    id, label, edges, rows: 1,
    ticks: ticks.map((value) => ({ at: value / top, text: formatTick(value) })),
    draw: (frame) => [markFrom && band(frame, Math.max(0, edges.findLastIndex((edge) => edge <= markFrom)), edges.length - 1), (stacked ? bars : strokes)(lines, frame, top)],
    pick: ({ left, right }) => pick(edges[left], edges[right + 1]),
    describe({ left, right }) {
      // Percentiles of several steps do not add up.
      const known = stacked || left === right ? lines.map((line) => ({ ...line, values: line.values.slice(left, right + 1).filter((value) => value != null) })) : [];
      const figures = known.filter(({ values }) => values.length > 0).map((line) => ({ ...line, value: total(line.values, (value) => value) }))
        .filter(({ value }) => !stacked || value > 0).sort((a, b) => b.value - a.value);
      const row = (/** @type {string} */ colour, /** @type {string} */ name, /** @type {number} */ value) =>
        html("li", {}, colour && swatch(colour), html("bdi", {}, name), html("span", {}, format(value)));
      return [html("strong", {}, rangeName(edges[left], edges[right + 1])), html("ul", {},
        figures.slice(0, MOST_IN_TIP).map(({ colour, name, value }) => row(colour, name, value)),
        stacked && figures.length > 1 && row("", "Total", total(figures, ({ value }) => value)))];
    },
  });
}
