// The usage report: who has used how much of the machines.
import { byId, element } from "../dom.js";
import { count, duration, figure, label } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask } from "./api.js";
import { paragraph, redraw, refreshSoon, td } from "./widgets.js";

const usageRowsShown = 200;
const secondsBetweenReports = 60;
const usageForm = byId("usage-filter");
const waitOf = (seconds) => (seconds === null ? "-" : duration(seconds));
const usageColumns = {
  "GPU-hours": (sum) => figure(sum.gpu_hours),
  "CPU-hours": (sum) => figure(sum.cpu_hours),
  "of them used": (sum) => figure(sum.cpu_hours_used),
  jobs: (sum) => count(sum.jobs),
  "mean wait": (sum) => waitOf(sum.mean_wait),
  "longest wait": (sum) => waitOf(sum.max_wait),
};
let reportedAt = 0;

const usageRow = (name, sum) =>
  row(td(name, "text"), ...Object.values(usageColumns).map((of) => td(of(sum))));

/** Returns the time at which a day begins in UTC, or the day so many days later. */
const startOfDay = (date, later = 0) => (date ? Date.parse(date) / 1000 + later * 86400 : null);

export function forgetUsage() {
  reportedAt = 0;
}

/** A report reads the queue's whole history, so it is not asked for as often as the other views are. */
export async function refreshUsage() {
  if (Date.now() < reportedAt + secondsBetweenReports * 1000) return;
  const { by, since, until } = Object.fromEntries(new FormData(usageForm));
  reportedAt = Date.now();
  const { rows, total } = await ask("GET", "usage", {
    by,
    since: startOfDay(since),
    until: startOfDay(until, 1),
  }).catch((error) => {
    forgetUsage();
    throw error;
  });
  if (by === "month" || by === "day") rows.reverse();
  else rows.sort((a, b) => b.gpu_hours - a.gpu_hours || b.cpu_hours - a.cpu_hours);
  const head = row(
    heading(by, { className: "text" }),
    ...Object.keys(usageColumns).map((title) => heading(title)),
  );
  const body = rows.slice(0, usageRowsShown).map((sum) => usageRow(label(sum[by]) || "-", sum));
  const more = rows.length - body.length;
  redraw(
    byId("usage"),
    table([head], [...body, usageRow(element("strong", {}, "total"), total)]),
    more > 0 ? paragraph(`The total includes ${count(more)} more, which \`fairfeed usage\` lists.`) : "",
  );
}

usageForm.elements.since.value = `${new Date().toISOString().slice(0, 8)}01`;
usageForm.onsubmit = (event) => event.preventDefault();
usageForm.onchange = () => {
  forgetUsage();
  refreshSoon();
};
