// Charts in the page's colours, on uPlot.
import { element, swatch, themed } from "./dom.js";
import { duration } from "./format.js";

const font = "12px system-ui, sans-serif";
const roundSeconds = [
  ...[1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1].flatMap((size) => [size, 2 * size, 5 * size]),
  ...[1, 60].flatMap((size) => [1, 2, 5, 10, 15, 30].map((times) => times * size)),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((days) => [1, 2, 5].map((times) => times * days * 86400)),
];

export const seriesColours = () => themed("--series").split(/\s+/);

export function axis(format, more = {}) {
  const line = { stroke: themed("--rule"), width: 1 };
  const values = (plot, ticks) => ticks.map(format);
  return { stroke: themed("--quiet"), font, grid: line, ticks: { show: false }, size: 64, values, ...more };
}

export const legendOf = (layers) => layers.flatMap(({ name, colour }) => [swatch(colour), `${name} `]);

export const timeAxis = (format = duration) => axis(format, { incrs: roundSeconds, space: 64, size: 26 });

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

  /** A chart is `{title, data, options, readout(plot), atRest}`; the last two give the line under the title. */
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
      const all = {
        width: figures[index].clientWidth,
        height: 190,
        padding: [8, 20, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false }, points: { show: false }, sync: options.sync },
        ...options,
        hooks: { ...options.hooks, setCursor: [tell] },
      };
      return new uPlot(all, data, figures[index]);
    });
  }
}

/** What charts over time share, so that they line up and their cursors move together. */
export function overTime(span, top, format, when = duration) {
  return {
    sync: { key: "time" },
    scales: { x: { time: false, range: span }, y: { range: [0, top] } },
    axes: [timeAxis(when), axis(format, format === duration ? { incrs: roundSeconds } : {})],
  };
}

/** Layers `{name, colour, values}` on top of each other. `edges` has one more entry than their values. */
export function stacked(title, edges, layers, options, format, where = (x) => `at ${duration(x)}`) {
  let below = edges.map(() => 0);
  const tops = layers.map(({ values }) => (below = below.map((sum, bin) => sum + (values[bin] ?? 0))));
  const paths = uPlot.paths.stepped({ align: 1 });
  const series = layers.map(({ colour }) => ({ fill: colour, width: 0, paths, points: { show: false } }));
  const readout = ({ cursor: { idx } }) => {
    const present = layers
      .filter(({ values }) => values[idx] > 0)
      .sort((a, b) => b.values[idx] - a.values[idx]);
    const parts = present
      .slice(0, 3)
      .flatMap(({ name, colour, values }) => [swatch(colour), `${name} ${format(values[idx])}`]);
    return [element("span", {}, `${where(edges[idx])}: ${format(below[idx])}`), ...parts];
  };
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
