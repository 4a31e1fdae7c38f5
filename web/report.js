// The page of `fairfeed simulate --report`. src/report/page.cpp writes its data.
import { legendOf, lines, overTime, Panels } from "./charts.js";
import { byId, element, themed } from "./dom.js";
import { count, duration, label, percent, plural } from "./format.js";
import { layersOf, stackCharts, unpackReport, waitChart } from "./replay.js";
import { policyTable, UserTable } from "./tables.js";
import { timeline } from "./timeline.js";

const rowsOnAPage = 20;
const jobsInAWindow = 200;

const report = unpackReport(JSON.parse(byId("data").textContent));
const { policies, rowNames, span } = report;
const view = { user: 0, page: 0 };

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

function drawStacks() {
  const { usage, queue } = stackCharts(report);
  panels.usage.show(usage);
  panels.queue.show(queue);
  for (const legend of document.querySelectorAll(".legend")) {
    legend.replaceChildren(...legendOf(layersOf(policies[0], "running")));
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
    waitChart(report, "all users", ({ waits }) => waits),
    waitChart(report, `user ${label(report.users[user])}`, ({ user_waits }) => user_waits[user]),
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
