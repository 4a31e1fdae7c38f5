// The data of a simulation, from src/report/page.cpp, and the charts of it that both pages show.
import { axis, lines, overTime, seriesColours, stacked } from "./charts.js";
import { clockOf } from "./clock.js";
import { themed } from "./dom.js";
import { policyIn } from "./figures.js";
import { count, duration, figure, percent, shortNames } from "./format.js";
import { Bars } from "./series.js";

/** Adds what does not depend on the range of time. The last row is of the users who have none of their own. */
export function unpackReport(report) {
  const { policies, users, charted, user_count } = report;
  const withRest = (names) => [...names.slice(0, charted), `(${count(user_count - charted)} more)`];
  const titles = shortNames(policies.map(({ name }) => name));
  const names = shortNames(users);
  return {
    ...report,
    policies: policies.map((policy, index) => ({ ...policy, title: titles[index] })),
    names,
    phrase: (user) => (/^[\d.-]+$/.test(names[user]) ? `user ${names[user]}` : names[user]), // for a sentence
    rowNames: withRest(shortNames(users, 20)),
    clock: clockOf(report.origin),
    showRunning: report.has_machine ? percent : figure,
    span: [
      Math.min(...policies.map(({ begin }) => begin)),
      Math.max(...policies.map(({ begin, step, bins }) => begin + step * bins)),
    ],
  };
}

/** Returns the report as it is in a range of time, or whole. Its `rows` are those with most work there first. */
export function reportIn(report, range) {
  const span = range ?? report.span;
  const policies = report.policies.map((policy) => ({ ...policy, bars: new Bars(policy, span) }));
  const rows = [...Array(report.charted + Number(report.user_count > report.charted)).keys()];
  if (!range) return { ...report, policies, rows };
  const sums = (kind) =>
    rows.map((row) => policies.reduce((sum, policy) => sum + policy.bars.total(policy[kind][row]), 0));
  const [work, waiting] = [sums("running"), sums("waiting")];
  const isRest = (row) => Number(row === report.charted);
  return {
    ...report,
    span,
    policies: policies.map((policy) => policyIn(report, policy, range)),
    rows: rows
      .filter((row) => work[row] + waiting[row] > 0)
      .sort((a, b) => isRest(a) - isRest(b) || work[b] - work[a]),
  };
}

/** The users with the most work have a colour each, and the rest share one. The chosen user is at the bottom. */
export function layersOf({ rows, rowNames, charted }, chosen = null) {
  const colours = seriesColours();
  const own = (row, colour) => ({ name: rowNames[row], colour, rows: [row] });
  const layers = [
    ...(chosen !== null && chosen < charted ? [own(chosen, themed("--ink"))] : []),
    ...rows
      .slice(0, colours.length)
      .flatMap((row, place) => (row === chosen || row === charted ? [] : [own(row, colours[place])])),
  ];
  const rest = rows.filter((row) => !layers.some((layer) => layer.rows[0] === row));
  return rest.length === 0 ? layers : [...layers, { name: "the rest", colour: themed("--rest"), rows: rest }];
}

/** Who has the machine, and who is waiting, under each policy. The charts of each kind share one scale. */
export function stackCharts(view, layers) {
  const { policies, clock, has_machine } = view;
  const chart = (kind, top, format, peaks) => (policy, index) => {
    const { title, bars } = policy;
    const valuesOf = (layer) => bars.means(layer.rows.map((row) => policy[kind][row]));
    return stacked(
      title,
      bars.edges,
      layers.map((layer) => ({ ...layer, values: valuesOf(layer) })),
      overTime(view, top || 1, format),
      format,
      (time) => clock.moment(time, bars.step),
      peaks?.[index],
    );
  };
  const highest = (lists) => Math.max(...lists.map((values) => Math.max(...values)));
  const peaks = policies.map(({ bars, peaks }) => bars.highest(peaks));
  const busiest = has_machine ? 1 : highest(policies.map(({ bars, running }) => bars.means(running)));
  return {
    usage: policies
      .map(chart("running", busiest, view.showRunning))
      .map((each) => (has_machine ? each : { ...each, title: `${each.title}: jobs running` })),
    queue: policies.map(chart("waiting", highest(peaks), figure, peaks)).map((each, index) => ({
      ...each,
      title: `${each.title}: at most ${count(Math.max(...peaks[index]))} waiting`,
    })),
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
    name: policy.title,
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
