// The data of a simulation, from src/report/page.cpp, and the charts of it that both pages show.
import { axis, lines, overTime, seriesColours, stacked } from "./charts.js";
import { themed } from "./dom.js";
import { count, duration, figure, label, percent } from "./format.js";

function unpack([scale, first, ...multiples], bins) {
  const values = new Float64Array(bins);
  multiples.forEach((multiple, index) => (values[first + index] = multiple * scale));
  return values;
}

function sumOf(rows, kind, bins) {
  const sums = new Float64Array(bins);
  for (const each of rows) each[kind].forEach((value, bin) => (sums[bin] += value));
  return sums;
}

export function unpackReport(report) {
  const { policies } = report;
  const rowNames = report.others > 0 ? [...report.users, `(${count(report.others)} more)`] : report.users;
  for (const policy of policies) {
    const { begin, step, bins, series } = policy;
    policy.edges = Array.from({ length: bins + 1 }, (_, bin) => begin + bin * step);
    policy.rows = rowNames.map((name, index) => {
      const [running, waiting, service, entitlement] = series
        .slice(4 * index, 4 * index + 4)
        .map((each) => unpack(each, bins));
      return { name, running, waiting, service, entitlement };
    });
    policy.service = sumOf(policy.rows, "service", bins);
    policy.showRunning = policy.has_machine ? percent : figure;
  }
  const span = [policies[0].begin, Math.max(...policies.map(({ edges }) => edges.at(-1)))];
  return { ...report, rowNames, span };
}

/** The users with the most run time have a colour each, and the rest share one. */
export function layersOf(policy, kind) {
  const colours = seriesColours();
  const layers = policy.rows
    .slice(0, colours.length)
    .map((each, index) => ({ name: label(each.name, 20), colour: colours[index], values: each[kind] }));
  const rest = policy.rows.slice(colours.length);
  return rest.length === 0
    ? layers
    : [...layers, { name: "the rest", colour: themed("--rest"), values: sumOf(rest, kind, policy.bins) }];
}

/** Who has the machine, and who is waiting, under each policy. */
export function stackCharts({ policies, span }) {
  const peak = (policy, kind) => Math.max(...sumOf(policy.rows, kind, policy.bins));
  const chart = (policy, kind, top, format) =>
    stacked(label(policy.name), policy.edges, layersOf(policy, kind), overTime(span, top, format), format);
  const deepest = Math.max(...policies.map((policy) => peak(policy, "waiting"))) || 1;
  const usage = (policy) =>
    policy.has_machine
      ? chart(policy, "running", 1, percent)
      : {
          ...chart(policy, "running", peak(policy, "running") || 1, figure),
          title: `${label(policy.name)}: jobs running`,
        };
  return {
    usage: policies.map(usage),
    queue: policies.map((policy) => chart(policy, "waiting", deepest, figure)),
  };
}

/** On a scale of powers that has room for zero. */
export function waitChart({ policies, percents }, title, waitsOf) {
  const longest = Math.max(...policies.flatMap(waitsOf)) || 1;
  const ticks = [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 60, 600, 3600, 21600, 86400, 864e3, 864e4, 864e5, 864e6];
  const shortest = Math.min(longest, ...policies.flatMap(waitsOf).filter((wait) => wait > 0));
  const floor = Math.max(shortest, longest / 1e5);
  const height = (wait) => Math.asinh(wait / floor);
  const show = (value) => duration(Math.sinh(value) * floor);
  const marks = [0, ...ticks.filter((tick) => tick >= floor && tick < longest / 2), longest].map(height);
  const colours = seriesColours();
  const curves = policies.map((policy, index) => ({
    name: label(policy.name),
    colour: colours[index % colours.length],
    values: waitsOf(policy).map(height),
    width: index === 0 && policies.length > 1 ? 5 : 2, // so that it shows under one that is the same
  }));
  const options = {
    height: 240,
    scales: { x: { time: false, range: [0, 100] }, y: { range: [0, height(longest)] } },
    axes: [axis((value) => `${value}%`, { size: 26 }), axis(show, { splits: () => marks })],
  };
  return lines(title, percents, curves, options, (value) => `${value}%`, show);
}
