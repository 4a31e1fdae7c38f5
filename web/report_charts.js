// The report's charts, for a range of time and a chosen user.
import { legendOf, lines, overTime, Panels } from "./charts.js";
import { byId, themed } from "./dom.js";
import { jobsOf, waitsAt } from "./figures.js";
import { count, percent } from "./format.js";
import { layersOf, stackCharts, waitChart } from "./replay.js";
import { timeline } from "./timeline.js";

const rowsOnAPage = 20;
const jobsInAWindow = 200;

const panels = Object.fromEntries(
  ["timeline", "usage", "queue", "share", "waits"].map((id) => [id, new Panels(byId(id))]),
);

/** Shows the page of rows that has the chosen user, unless another is asked for. */
function drawTimeline(view, chosen, choose, page) {
  const isAbsent = chosen !== null && chosen < view.charted && !view.rows.includes(chosen);
  const all = isAbsent ? [chosen, ...view.rows] : view.rows;
  page ??= Math.floor(Math.max(all.indexOf(chosen), 0) / rowsOnAPage);
  const rows = all.slice(page * rowsOnAPage, (page + 1) * rowsOnAPage);
  const [running, waiting] = ["running", "waiting"].map((kind) =>
    rows.map((row) => view.policies.map((policy) => policy.bars.means([policy[kind][row]]))),
  );
  const most = (lists) => Math.max(...lists.map((values) => Math.max(...values)));
  const rowsOf = (policy) =>
    rows.map((row, place) => ({
      name: view.rowNames[row],
      running: running[place][policy],
      waiting: waiting[place][policy],
      most: { running: most(running[place]), waiting: most(waiting[place]) },
      chosen: row === chosen && row < view.charted,
      choose: () => row < view.charted && choose(row),
    }));
  panels.timeline.show(
    rows.length > 0 ? view.policies.map((policy, index) => timeline(view, policy, rowsOf(index))) : [],
  );

  const [previous, place, next] = byId("pager").children;
  const last = page * rowsOnAPage + rows.length;
  byId("pager").hidden = all.length <= rowsOnAPage;
  place.textContent = ` ${count(page * rowsOnAPage + 1)} to ${count(last)} of ${count(all.length)}, by work `;
  previous.disabled = page === 0;
  next.disabled = last === all.length;
  previous.onclick = () => drawTimeline(view, chosen, choose, page - 1);
  next.onclick = () => drawTimeline(view, chosen, choose, page + 1);
}

function drawStacks(view, chosen) {
  const layers = layersOf(view, chosen);
  const { usage, queue } = stackCharts(view, layers);
  panels.usage.show(usage);
  panels.queue.show(queue);
  for (const legend of document.querySelectorAll(".legend")) legend.replaceChildren(...legendOf(layers));
}

/** Nothing where the user had no part in a contest. */
function shareLines(policy, user) {
  const { bars, service, entitlement, jobs } = policy;
  const width = Math.max(5, Math.ceil((bars.count * jobsInAWindow) / Math.max(jobs, jobsInAWindow) / 4));
  const windowed = (values) =>
    Array.from(values, (_, bar) =>
      values.subarray(Math.max(0, bar + 1 - width), bar + 1).reduce((a, b) => a + b),
    );
  const served = bars.means(service);
  const [all, got, due] = [served, bars.means([service[user]]), bars.means([entitlement[user]])].map(
    windowed,
  );
  const lastContest = served.findLastIndex((work) => work > 0);
  const partOf = (own) =>
    own.map((work, bar) => (due[bar] > 0 && bar <= lastContest ? Math.min(work / all[bar], 1) : null));
  return [
    { name: "received", colour: themed("--running"), values: partOf(got) },
    { name: "entitled to", colour: themed("--ink"), values: partOf(due), dash: [5, 5] },
  ];
}

function drawShare(view, user) {
  if (user >= view.charted) return panels.share.show([]);
  const all = view.policies.map((policy) => shareLines(policy, user));
  const top = Math.max(...all.flat().flatMap(({ values }) => values)) || 1;
  const chart = ({ title, bars }, index) =>
    lines(
      title +
        (all[index][1].values.every((value) => value === null) ? ": they never waited beside another" : ""),
      bars.edges.slice(0, -1),
      all[index],
      overTime(view, top, percent),
      (time) => view.clock.moment(time, bars.step),
      percent,
    );
  panels.share.show(view.policies.map(chart));
}

function drawWaits(view, user) {
  const own = (policy) =>
    policy.user_waits[user] ?? waitsAt(jobsOf(view, policy, user, view.span), view.percents);
  const hasJobs = (figures) => figures.jobs > 0;
  panels.waits.show([
    ...(hasJobs(view.policies[0]) ? [waitChart(view, "all users", ({ waits }) => waits)] : []),
    ...(hasJobs(view.policies[0].users[user]) ? [waitChart(view, view.phrase(user), own)] : []),
  ]);
}

/** With nobody chosen, the charts of one user are of the one with the most work. */
export function drawCharts(view, chosen, choose) {
  const user = chosen ?? view.rows[0] ?? 0;
  drawTimeline(view, chosen, choose);
  drawStacks(view, chosen);
  drawShare(view, user);
  drawWaits(view, user);
  byId("share-user").textContent = view.phrase(user);
  byId("uncharted").textContent =
    user < view.charted
      ? ""
      : `Only the ${count(view.charted)} users with the most work are charted over time.`;
}
