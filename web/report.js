// The page of `fairfeed simulate --report`. src/report/page.cpp writes its data. What the reader has chosen is in
// the address, as `#from=SECONDS&to=SECONDS&user=NAME&sort=COLUMN&find=TEXT`, and the page is drawn from that.
import { byId, element } from "./dom.js";
import { isSampled } from "./figures.js";
import { count, duration, label, plural } from "./format.js";
import { measures } from "./measures.js";
import { reportIn, unpackReport } from "./replay.js";
import { drawCharts } from "./report_charts.js";
import { classTable, mostUserRows, policyTable, usersMatching, userTable } from "./tables.js";
import { hasClasses, verdicts } from "./verdict.js";

const fewBars = 100;
const printedWidth = 680; // of a sheet of A4 or Letter, in pixels

const report = { ...unpackReport(JSON.parse(byId("data").textContent)), zoom };
const address = () => new URLSearchParams(location.hash.slice(1));
let drawn = {};

/** A value of null leaves the address. With `replace`, the browser's Back button does not stop here. */
function change(values, replace = false) {
  const query = address();
  for (const [key, value] of Object.entries(values))
    value === null ? query.delete(key) : query.set(key, value);
  if (String(query) === String(address())) return;
  history[replace ? "replaceState" : "pushState"](null, "", `#${query}`);
  draw();
}

/** It is called from within a chart, which must not be replaced until it has returned. */
function zoom(from, to) {
  const digits = Math.min(Math.max(3 - Math.floor(Math.log10(to - from)), 0), 6);
  setTimeout(() => change({ from: from?.toFixed(digits) ?? null, to: to?.toFixed(digits) ?? null }));
}

const choose = (user) => change({ user: user === drawn.chosen ? null : report.users[user] });

function rangeAsked() {
  const [from, to] = ["from", "to"].map((key) => Number.parseFloat(address().get(key)));
  const range = [Math.max(from, report.span[0]), Math.min(to, report.span[1])];
  return range[0] < range[1] ? range : null;
}

function drawSummary({ view, range, chosen }) {
  const name = (user) =>
    element("button", { className: "link", onclick: () => choose(user) }, view.phrase(user));
  const isFew = !hasClasses(view) && usersMatching(view).length < 10;
  const parts =
    view.policies[0].jobs === 0
      ? []
      : [
          ...(hasClasses(view) ? [classTable(view.policies)] : []),
          ...(isFew ? [userTable(view, usersMatching(view), { chosen, choose })] : []),
          policyTable(view.policies),
        ];
  byId("verdicts").replaceChildren(...verdicts(view, name));
  byId("summary").replaceChildren(
    ...parts.map((part) => element("div", { className: "scrolls", tabIndex: 0 }, part)),
  );

  const when = (time) => view.clock.moment(time, (view.span[1] - view.span[0]) / 100);
  const jobs = `${isSampled(report) ? "about " : ""}${plural(Math.round(view.policies[0].jobs), "job")}`;
  const step = Math.max(...view.policies.map(({ bars }) => bars.step));
  const coarse =
    view.span[1] - view.span[0] < fewBars * step
      ? ` The charts have no steps finer than ${duration(step)}, so their figures reach a little past this range.`
      : "";
  const sampled = isSampled(report) ? ", estimated from a sample" : "";
  byId("range").textContent =
    `${when(view.span[0])} to ${when(view.span[1])}${report.origin === null ? "" : " UTC"}. ` +
    (range
      ? `The tables are of the ${jobs} that arrived then${sampled}.${coarse}`
      : "Drag the mouse over a chart to zoom.");
  byId("unzoom").hidden = !range;
  byId("unchoose").hidden = chosen === null;
  byId("unchoose").textContent = chosen === null ? "" : `${view.phrase(chosen)} ×`;
}

function drawUsers({ view, range, chosen }) {
  const find = address().get("find") ?? "";
  const users = usersMatching(view, find);
  const sortBy = (sort) => {
    change({ sort }, true);
    byId("users").querySelector("th[aria-sort] button").focus();
  };
  const chooseHere = (user) => {
    choose(user);
    byId("users").querySelector(".chosen button")?.focus({ preventScroll: true });
  };
  const sort = Number.parseInt(address().get("sort")) || 0;
  byId("users").replaceChildren(userTable(view, users, { chosen, sort, choose: chooseHere, sortBy }));
  if (byId("filter").value !== find) byId("filter").value = find;

  const isElsewhere = range && usersMatching(report, find).length > 0;
  const unlisted =
    report.user_count > report.users.length
      ? ` Only the ${count(report.users.length)} users with the most work are in this page; --json has all.`
      : "";
  const none = isElsewhere
    ? "They have no job that arrived in this range."
    : unlisted
      ? "Not found."
      : "No such user.";
  const many = `The first ${mostUserRows} of ${count(users.length)}; sort or search for others.`;
  byId("matches").textContent =
    (users.length === 0 ? none : users.length > mostUserRows ? many : "") + unlisted;
}

/** It works out only what the address has changed. */
function draw() {
  const range = rangeAsked();
  const user = report.users.indexOf(address().get("user"));
  const view = drawn.view && String(range) === String(drawn.range) ? drawn.view : reportIn(report, range);
  const before = drawn;
  drawn = { view, range, chosen: user < 0 ? null : user };
  if (view !== before.view || drawn.chosen !== before.chosen) {
    drawSummary(drawn);
    drawCharts(view, drawn.chosen, choose);
  }
  drawUsers(drawn);
}

function setupLines({ policies, user_count, machines, preempts, remarks }) {
  const machine =
    new Set(machines).size > 1
      ? machines.map((each, index) => `under ${policies[index].title}, ${each}`).join("; ")
      : (machines[0] ?? "the queue's own workers, unless the flags replace them");
  const stops = policies.flatMap(({ title, stops, lost_work, cut }) => [
    ...(preempts
      ? [`${title}: ${plural(stops, "preemption")}, which lost ${(100 * lost_work).toFixed(2)}% of the work`]
      : []),
    ...(cut > 0 ? [`${title}: ended ${plural(cut, "job")} at max_runtime`] : []),
  ]);
  const size = `${plural(policies[0].jobs, "job")} of ${plural(user_count, "user")}`;
  return [`${size}. The machine: ${label(machine, 1000)}.`, ...stops, ...remarks];
}

document.title = `${label(report.trace)}: fairfeed simulation`;
byId("trace").textContent = label(report.trace, 100);
byId("about").textContent = setupLines(report).join("\n");
byId("command").textContent = label(report.command, 2000);
byId("meanings").append(
  ...Object.values(measures).flatMap(({ title, about }) => [
    element("dt", {}, title),
    element("dd", {}, about),
  ]),
);
byId("filter").oninput = ({ target }) => change({ find: target.value || null }, true);
byId("unzoom").onclick = () => zoom();
byId("unchoose").onclick = () => change({ user: null });
onhashchange = draw;
matchMedia("(prefers-color-scheme: dark)").onchange = () => drawCharts(drawn.view, drawn.chosen, choose);
onbeforeprint = () => {
  for (const each of document.querySelectorAll("table"))
    each.style.setProperty("--fit", Math.min(printedWidth / each.scrollWidth, 1));
};
draw();
