// A row for each user, that shows when their jobs ran and when they waited.
import { axis, timeAxis } from "./charts.js";
import { themed } from "./dom.js";
import { figure } from "./format.js";

function paint(plot, edges, rows) {
  const { ctx, bbox } = plot;
  const height = bbox.height / rows.length;
  const xs = edges.map((time) => Math.round(plot.valToPos(time, "x", true)));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  rows.forEach((row, index) => {
    const top = bbox.top + index * height;
    if (row.chosen) {
      ctx.globalAlpha = 1;
      ctx.fillStyle = themed("--chosen");
      ctx.fillRect(bbox.left, top, bbox.width, height);
    }
    for (const [kind, from, to] of [
      ["running", 0.1, 0.58],
      ["waiting", 0.58, 0.9],
    ]) {
      const [y, end] = [from, to].map((part) => Math.round(top + part * height));
      ctx.fillStyle = themed(`--${kind}`);
      row[kind].forEach((value, bin) => {
        if (value === 0) return;
        ctx.globalAlpha = 0.15 + 0.85 * Math.sqrt(value / row.most[kind]);
        ctx.fillRect(xs[bin], y, Math.max(xs[bin + 1] - xs[bin], 1), end - y);
      });
    }
  });
  ctx.restore();
}

/** `actionAt` gives what a click there does. That waits a moment, since a double click has another meaning. */
function onSingleClick(target, actionAt) {
  let timer;
  target.addEventListener("click", ({ detail }) => {
    clearTimeout(timer);
    const act = actionAt();
    if (detail <= 1 && act) timer = setTimeout(act, 300);
  });
}

/** A row is `{name, running, waiting, most, chosen, choose()}`; `most` has the values of the fullest colours. */
export function timeline({ span, clock, zoom, showRunning }, { title, bars: { edges, step } }, rows) {
  const rowAt = (plot) => rows[Math.floor(plot.posToVal(plot.cursor.top, "y"))];
  const names = axis((middle) => rows[Math.floor(middle)].name, {
    splits: () => rows.map((row, index) => index + 0.5),
    grid: { show: false },
    size: 20 + 7 * Math.max(6, ...rows.map(({ name }) => name.length)),
  });
  const readout = (plot) => {
    const [row, bin] = [rowAt(plot), plot.cursor.idx];
    if (!row) return [];
    const amounts = `${showRunning(row.running[bin] ?? 0)} running, ${figure(row.waiting[bin] ?? 0)} waiting`;
    return [`${row.name} at ${clock.moment(edges[bin], step)}: ${amounts}`];
  };
  const options = {
    zoom,
    height: 8 + (clock.axis.size ?? 26) + rows.length * (rows.length > 6 ? 18 : 32),
    sync: { key: "rows", scales: ["x", "y"] },
    scales: { x: { time: false, range: span }, y: { range: [0, rows.length], dir: -1 } },
    axes: [timeAxis(clock.axis), names],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: {
      draw: [(plot) => paint(plot, edges, rows)],
      ready: [(plot) => onSingleClick(plot.over, () => rowAt(plot)?.choose)],
    },
  };
  return { title, data: [edges, edges.map(() => 0)], options, readout };
}
