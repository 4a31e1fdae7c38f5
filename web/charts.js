// Charts in the page's colours, on uPlot.
import { roundSeconds } from "./clock.js";
import { element, swatch, themed } from "./dom.js";
import { duration } from "./format.js";

const font = "12px system-ui, sans-serif";

export const seriesColours = () => themed("--series").split(/\s+/);

export function axis(format, more = {}) {
  const line = { stroke: themed("--rule"), width: 1 };
  const values = (plot, ticks) => ticks.map(format);
  return { stroke: themed("--quiet"), font, grid: line, ticks: { show: false }, size: 64, values, ...more };
}

export const legendOf = (layers) =>
  layers.flatMap(({ name, colour }) => [element("span", { className: "named" }, swatch(colour), name), " "]);

export const timeAxis = (more) => axis(duration, { incrs: roundSeconds, space: 64, size: 26, ...more });

/** Makes a drag over a chart call `zoom(from, to)`, and a double click `zoom()`. */
function zoomHooks(zoom) {
  const setSelect = (plot) => {
    const { left, width } = plot.select;
    if (width >= 4) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  };
  const init = (plot) => plot.over.addEventListener("dblclick", () => zoom());
  return zoom ? { setSelect: [setSelect], init: [init] } : {};
}

/** One figure for each chart in `container`, in place of those that it had. */
export class Panels {
  #container;
  #plots = [];

  constructor(container) {
    this.#container = container;
    new ResizeObserver(() => {
      for (const plot of this.#plots) {
        const width = plot.root.parentElement.clientWidth;
        if (width > 0 && width !== plot.width) plot.setSize({ width, height: plot.height });
      }
    }).observe(container);
  }

  /** A chart is `{title, data, options, readout(plot), atRest}`; the last two give the line under the title. Beside uPlot's options there are `sync` and `zoom`. */
  show(charts) {
    for (const plot of this.#plots) plot.destroy();
    const figures = charts.map(({ title }) =>
      element("figure", {}, element("h3", {}, title), element("div", { className: "readout" })),
    );
    this.#container.replaceChildren(...figures);
    this.#plots = charts.map(({ data, options, readout, atRest = [] }, index) => {
      const line = figures[index].lastChild;
      const tell = (plot) => line.replaceChildren(...(plot.cursor.idx === null ? atRest : readout(plot)));
      line.append(...atRest);
      const sync = options.sync && { ...options.sync, filters: { pub: (event) => event === "mousemove" } };
      const drag = { x: Boolean(options.zoom), setScale: false, dist: 4 };
      const all = {
        width: figures[index].clientWidth,
        height: 190,
        padding: [8, 32, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag, points: { show: false }, sync },
        ...options,
        hooks: { ...options.hooks, ...zoomHooks(options.zoom), setCursor: [tell] },
      };
      return new uPlot(all, data, figures[index]);
    });
  }
}

/** What charts over time share, so that they line up and their cursors move together. */
export function overTime({ span, clock, zoom }, top, format) {
  return {
    zoom,
    sync: { key: "time" },
    scales: { x: { time: false, range: span }, y: { range: [0, top] } },
    axes: [timeAxis(clock.axis), axis(format, format === duration ? { incrs: roundSeconds } : {})],
  };
}

/**
 * Layers `{name, colour, values}` on top of each other. `edges` has one more entry than their values. If the layers
 * are means, `peaks` may give the highest that their sum was.
 */
export function stacked(title, edges, layers, options, format, where, peaks) {
  let below = edges.map(() => 0);
  const tops = layers.map(({ values }) => (below = below.map((sum, bin) => sum + (values[bin] ?? 0))));
  const paths = uPlot.paths.stepped({ align: 1 });
  const series = layers.map(({ colour }) => ({ fill: colour, width: 0, paths, points: { show: false } }));
  const readout = ({ cursor: { idx } }) => {
    const peak = peaks?.[idx] > 0 ? `, at most ${format(peaks[idx])}` : "";
    const present = layers
      .filter(({ values }) => values[idx] > 0)
      .sort((a, b) => b.values[idx] - a.values[idx]);
    const parts = present
      .slice(0, 3)
      .flatMap(({ name, colour, values }) => [swatch(colour), `${name} ${format(values[idx])}`]);
    return [element("span", {}, `${where(edges[idx])}: ${format(below[idx])}${peak}`), ...parts];
  };
  if (peaks) {
    tops.push([...peaks, 0]);
    series.push({
      stroke: themed("--quiet"),
      fill: themed("--rule"),
      width: 0.75,
      paths,
      points: { show: false },
    });
  }
  return {
    title,
    data: [edges, ...tops.reverse()],
    options: { ...options, series: [{}, ...series.reverse()] },
    readout,
  };
}

/** Lines `{name, colour, values, dash, width}`. `where` and `format` show an x and a value. */
export function lines(title, xs, all, options, where, format) {
  const points = { show: false };
  const series = all.map(({ colour, dash, width = 2 }) => ({ stroke: colour, width, dash, points }));
  const keys = (after) => all.flatMap((line) => [swatch(line.colour), line.name + after(line)]);
  const readout = ({ cursor: { idx } }) => [
    element("span", {}, `${where(xs[idx])}:`),
    ...keys(({ values }) => (values[idx] === null ? " -" : ` ${format(values[idx])}`)),
  ];
  const data = [xs, ...all.map(({ values }) => values)];
  return { title, data, options: { ...options, series: [{}, ...series] }, readout, atRest: keys(() => "") };
}
