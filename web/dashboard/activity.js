// The live charts, of the samples that src/queue/meter.cpp takes.
import { legendOf, lines, overTime, Panels, seriesColours, stacked } from "../charts.js";
import { byId, element, themed } from "../dom.js";
import { count, duration, label, percent, shortNames } from "../format.js";
import { ask } from "./api.js";
import { userName } from "./names.js";
import { redraw, refreshSoon } from "./widgets.js";

const livePanels = new Panels(byId("charts"));
const nobody = { service: 0, entitlement: 0, queued: 0, wait: 0 };
let kept = { samples: [] };
let coloured = [];

/** It asks only for what it lacks. The last sample may since have grown. */
export async function readActivity() {
  const span = Number(byId("span").value);
  const since = kept.span === span ? (kept.samples.at(-1)?.from ?? 0) : 0;
  const fresh = await ask("GET", "activity", { span, since });
  const earlier = since > 0 && fresh.since === kept.since ? kept.samples.slice(0, -1) : [];
  for (const sample of fresh.samples) {
    sample.users = new Map(
      sample.users.map(([user, service, entitlement, queued, wait]) => [
        user,
        { service, entitlement, queued, wait },
      ]),
    );
  }
  kept = { ...fresh, samples: [...earlier, ...fresh.samples].filter(({ to }) => to > fresh.now - span) };
  return kept;
}

export const unitName = (unit) => (unit === "runtime" ? "run time" : label(unit));

/** By their part of what was served and of what is queued. */
function usersThatMatter(samples) {
  const sum = (of) => samples.reduce((all, sample) => all + of(sample), 0) || 1;
  const [served, queued] = [sum(({ service }) => service), sum((sample) => sample.queued)];
  const scores = new Map();
  for (const [user, part] of samples.flatMap(({ users }) => [...users])) {
    const score = Math.max(part.service, part.entitlement) / served + part.queued / queued;
    scores.set(user, (scores.get(user) ?? 0) + score);
  }
  return [...scores.keys()].sort((a, b) => scores.get(b) - scores.get(a));
}

/** A user keeps their colour for as long as they have one. */
function giveColours(users) {
  const colours = seriesColours();
  const top = users.slice(0, colours.length);
  const newcomers = top.filter((user) => !coloured.includes(user));
  coloured = colours.map((_, place) => (top.includes(coloured[place]) ? coloured[place] : newcomers.shift()));
  const names = shortNames(
    coloured.map((user) => user ?? ""),
    20,
  );
  return coloured.flatMap((user, place) =>
    user ? [{ user, name: names[place], colour: colours[place] }] : [],
  );
}

function offerUsers(users) {
  const select = byId("charted");
  if (document.activeElement === select) return;
  const chosen = users.includes(select.value) ? select.value : users[0];
  const listed = [...new Set([chosen ?? [], users.slice(0, 50)].flat())].sort();
  redraw(
    select,
    ...shortNames(listed, 30).map((name, index) => element("option", { value: listed[index] }, name)),
  );
  select.value = chosen;
}

/** A job or two is no measure of a share, so each point sums those of a while before it. */
function smoothed(samples, width, of) {
  return samples.map(({ to }, index) => {
    let sum = 0;
    for (let at = index; at >= 0 && (at === index || samples[at].from >= to - width); --at)
      sum += of(samples[at]);
    return Math.max(sum, 0);
  });
}

function liveCharts({ samples, now, span, unit }, named) {
  const start = Math.max(-span, Math.min(samples[0].from - now, -60));
  const since = (time) => (time > -0.5 ? "now" : `−${duration(-time)}`);
  const clock = { axis: { values: (plot, ticks) => ticks.map(since) } };
  const ago = (time) => `${duration(Math.round(-time))} ago`;
  const over = (top, format) => overTime({ span: [start, 0], clock }, top || 1, format);
  const ends = samples.map(({ to }) => to - now);
  const of = (user, kind) => (sample) => (sample.users.get(user) ?? nobody)[kind];
  const rest = (total, kind) => (sample) =>
    named.reduce((left, { user }) => left - of(user, kind)(sample), sample[total]);
  const layers = (valuesOf, kind) => [
    ...named.map((each) => ({ ...each, values: valuesOf(of(each.user, kind)) })),
    { name: "the rest", colour: themed("--rest"), values: valuesOf(rest(kind, kind)) },
  ];
  const served = smoothed(samples, -start / 10, ({ service }) => service);
  const parts = (amount) =>
    smoothed(samples, -start / 10, amount).map((own, at) =>
      served[at] > 0 ? Math.min(own / served[at], 1) : null,
    );

  const user = byId("charted").value;
  const shares = [
    { name: "received", colour: themed("--running"), values: parts(of(user, "service")) },
    { name: "entitled to", colour: themed("--ink"), values: parts(of(user, "entitlement")), dash: [5, 5] },
  ];
  const waits = named.map((each) => ({ ...each, values: samples.map(of(each.user, "wait")) }));
  const depths = layers((amount) => [...samples, samples.at(-1)].map(amount), "queued");
  const highest = (all) => 1.05 * Math.max(...all.flatMap(({ values }) => values), 0);
  const deepest = Math.max(...samples.map(({ queued }) => queued), 4);
  const edges = [samples[0].from - now, ...ends];
  return [
    stacked(
      `Who is served, in ${unitName(unit)}`,
      edges,
      layers(parts, "service"),
      over(1, percent),
      percent,
      ago,
    ),
    lines(
      `${userName(user)}: service against entitlement`,
      ends,
      shares,
      over(Math.min(highest(shares), 1), percent),
      ago,
      percent,
    ),
    stacked("Queue depth", [...ends, 0], depths, over(deepest, count), count, ago),
    {
      ...lines("Wait of each user's oldest job", ends, waits, over(highest(waits), duration), ago, duration),
      atRest: [],
    },
  ];
}

/** Not under the pointer, which is reading one. */
export function drawActivity(activity) {
  const users = usersThatMatter(activity.samples);
  offerUsers(users);
  if (matchMedia("(hover: hover)").matches && byId("charts").querySelector(".u-over:hover")) return;
  const named = giveColours(users);
  const others = users.length > named.length ? [{ name: "the rest", colour: themed("--rest") }] : [];
  redraw(
    byId("legend"),
    ...(users.length > 0 ? legendOf([...named, ...others]) : ["No job has waited or run in this time."]),
  );
  livePanels.show(users.length > 0 ? liveCharts(activity, named) : []);
}

byId("span").onchange = byId("charted").onchange = refreshSoon;
