// The recurring jobs, the next to run first.
import { byId } from "../dom.js";
import { count, label, shortName } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask, viewer } from "./api.js";
import { jobLink, workOf } from "./job.js";
import { paragraph, redraw, td } from "./widgets.js";

const schedulesShown = 200;
const scheduleColumns = {
  name: ({ name }) => shortName(name),
  owner: ({ owner }) => shortName(owner, 24),
  when: ({ cron, zone }) => `${label(cron)}, ${label(zone)}`,
  "command or payload": (schedule) => label(workOf(schedule).slice(0, 200), 60),
  next: ({ next }) => new Date(next * 1000).toLocaleString(undefined, { timeZoneName: "short" }),
  "last job": ({ last_job }) => (last_job === null ? "-" : jobLink(last_job, String(last_job))),
  note: ({ note }) => label(note ?? "", 300),
};

export async function refreshSchedules() {
  const { schedules } = await ask("GET", "schedules");
  const head = row(...Object.keys(scheduleColumns).map((title) => heading(title, { className: "text" })));
  const body = schedules
    .toSorted((a, b) => a.next - b.next)
    .slice(0, schedulesShown)
    .map((schedule) => row(...Object.values(scheduleColumns).map((of) => td(of(schedule), "text wraps"))));
  const none = `${viewer.isAdmin ? "There is" : "You have"} no schedule. \`fairfeed schedule add\` makes one.`;
  redraw(
    byId("schedules"),
    body.length > 0 ? table([head], body) : paragraph(none),
    schedules.length > body.length
      ? paragraph(`\`fairfeed schedule list\` has all ${count(schedules.length)}.`)
      : "",
  );
}
