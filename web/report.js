// The page of `fairfeed simulate --report`. src/report/page.cpp writes its data.
import { axis, lines, overTime, Panels, seriesColours, stacked } from "./charts.js";
import { byId, element, swatch, themed } from "./dom.js";
import { count, duration, figure, label, percent, plural } from "./format.js";
import { policyTable, UserTable } from "./tables.js";
import { timeline } from "./timeline.js";

const rowsOnAPage = 20;
const jobsInAWindow = 200;

const report = JSON.parse(byId("data").textContent);
const { policies } = report;
const rowNames = report.others > 0 ? [...report.users, `(${count(report.others)} more)`] : report.users;
const view = { user: 0, page: 0 };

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
const panels = Object.fromEntries(
  ["timeline", "usage", "queue", "share", "waits"].map((id) => [id, new Panels(byId(id))]),
);
const userTable = new UserTable(report, (user) => {
  choose(user);
  byId("user").focus();
});

function drawTimeline() {
  const first = view.page * rowsOnAPage;
  const last = Math.min(first + rowsOnAPage, rowNames.length);
  const most = (index, kind) => Math.max(...policies.map(({ rows }) => Math.max(...rows[index][kind])));
  const rowsOf = (policy) =>
    policy.rows.slice(first, last).map((each, offset) => ({
      ...each,
      most: { running: most(first + offset, "running"), waiting: most(first + offset, "waiting") },
      chosen: first + offset === view.user && rowNames.length > 1,
      choose: () => first + offset < report.users.length && choose(first + offset),
    }));
  panels.timeline.show(
    policies.map((policy) =>
      timeline(label(policy.name), span, policy.edges, rowsOf(policy), policy.showRunning),
    ),
  );
  if (rowNames.length <= rowsOnAPage) return;
  const [previous, place, next] = byId("pager").children;
  previous.disabled = first === 0;
  next.disabled = last === rowNames.length;
  place.textContent = ` ${count(first + 1)} to ${count(last)} of ${count(rowNames.length)}, by run time `;
}

/** The users with the most run time have a colour each, and the rest share one. */
function layersOf(policy, kind) {
  const colours = seriesColours();
  const layers = policy.rows
    .slice(0, colours.length)
    .map((each, index) => ({ name: label(each.name, 20), colour: colours[index], values: each[kind] }));
  const rest = policy.rows.slice(colours.length);
  return rest.length === 0
    ? layers
    : [...layers, { name: "the rest", colour: themed("--rest"), values: sumOf(rest, kind, policy.bins) }];
}

function drawStacks() {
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
  panels.usage.show(policies.map(usage));
  panels.queue.show(policies.map((policy) => chart(policy, "waiting", deepest, figure)));
  for (const legend of document.querySelectorAll(".legend")) {
    legend.replaceChildren(
      ...layersOf(policies[0], "running").flatMap(({ name, colour }) => [swatch(colour), `${name} `]),
    );
  }
}

/** Nothing where the user had no part in a contest. */
function shareLines(policy) {
  const width = Math.max(5, Math.ceil((policy.bins * jobsInAWindow) / policy.jobs / 4));
  const windowed = (values) =>
    Array.from(values, (_, bin) =>
      values.subarray(Math.max(0, bin + 1 - width), bin + 1).reduce((a, b) => a + b),
    );
  const { service, entitlement } = policy.rows[view.user];
  const [all, got, due] = [policy.service, service, entitlement].map(windowed);
  const lastContest = policy.service.findLastIndex((work) => work > 0);
  const partOf = (own) =>
    own.map((work, bin) => (due[bin] > 0 && bin <= lastContest ? Math.min(work / all[bin], 1) : null));
  return [
    { name: "received", colour: themed("--running"), values: partOf(got) },
    { name: "entitled to", colour: themed("--ink"), values: partOf(due), dash: [5, 5] },
  ];
}

function drawShare() {
  const all = policies.map(shareLines);
  const top = Math.max(...all.flat().flatMap(({ values }) => values)) || 1;
  const chart = (policy, index) => {
    const idle = all[index][1].values.every((value) => value === null);
    const title = label(policy.name) + (idle ? ": this user never waited beside another" : "");
    return lines(
      title,
      policy.edges.slice(0, -1),
      all[index],
      overTime(span, top, percent),
      duration,
      percent,
    );
  };
  panels.share.show(policies.map(chart));
}

/** On a scale of powers that has room for zero. */
function waitChart(title, waitsOf) {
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
  return lines(title, report.percents, curves, options, (value) => `${value}%`, show);
}

function drawUsers() {
  const matches = userTable.draw(byId("users"), byId("filter").value, view.user);
  const shown =
    matches > UserTable.most
      ? `The first ${UserTable.most} of ${count(matches)}; sort or search for others.`
      : "";
  byId("matches").textContent = matches === 0 ? "No such user." : shown;
}

function choose(user) {
  view.user = user;
  view.page = Math.floor(user / rowsOnAPage);
  byId("user").selectedIndex = user;
  drawTimeline();
  drawShare();
  panels.waits.show([
    waitChart("all users", ({ waits }) => waits),
    waitChart(`user ${label(report.users[user])}`, ({ user_waits }) => user_waits[user]),
  ]);
  drawUsers();
}

function pageButton(text, ariaLabel, step) {
  const onclick = () => {
    view.page += step;
    drawTimeline();
  };
  return element("button", { ariaLabel, onclick }, text);
}

document.title = `${label(report.trace)}: fairfeed simulation`;
byId("trace").textContent = label(report.trace, 100);
const others =
  report.others > 0 ? `; the ${count(report.others)} with the least run time are shown as one` : "";
const size = `${plural(policies[0].jobs, "job")} of ${plural(report.users.length + report.others, "user")}${others}`;
byId("about").textContent = [size, ...report.remarks].join("\n");
byId("summary").append(policyTable(policies));
byId("user").append(...report.users.map((name) => element("option", {}, label(name))));
byId("user").onchange = ({ target }) => choose(target.selectedIndex);
byId("filter").oninput = drawUsers;
if (rowNames.length > rowsOnAPage) {
  byId("pager").append(
    pageButton("‹", "Previous users", -1),
    element("span"),
    pageButton("›", "Next users", 1),
  );
}

function drawAll() {
  drawStacks();
  choose(view.user);
}
matchMedia("(prefers-color-scheme: dark)").onchange = drawAll;
drawAll();
