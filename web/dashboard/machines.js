// The workers, who holds each of their GPUs, and the jobs that they run.
import { byId, element } from "../dom.js";
import { count, duration, figure, label, plural, shortNames } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask } from "./api.js";
import { userName } from "./names.js";
import { jobLink } from "./job.js";
import { userLink } from "./users.js";
import { paragraph, quiet, redraw, td } from "./widgets.js";

const machinesShown = 200;
const devicesShown = 64;
const usersOnAMachine = 5;

/** As in src/queue/capacity.cpp. */
const isDevice = (name) => !["cpus", "memory", "disk"].includes(name) && !name.endsWith("_memory");

/** The server hides the command of a job that the viewer may not open. */
const holder = ({ id, user, time, command }) => [
  userLink(user, userName(user, 20)),
  ", ",
  command === null ? `job ${id}` : jobLink(id),
  quiet(`, for ${duration(time)}`),
];

function deviceBoxes({ has, passed_over, state }, jobs) {
  const names = [...new Set([...Object.keys(has), ...Object.keys(passed_over)])].filter(isDevice);
  return names.flatMap((name) => {
    const others = passed_over[name] ?? [];
    const all = Math.floor(has[name] ?? 0) + others.length;
    if (all > devicesShown) return [quiet(`${count(all)} ${label(name)}`)];
    return Array.from({ length: all }, (_, index) => {
      const holders = jobs.filter(({ devices }) => devices[name]?.includes(index));
      const unheld = others.includes(index)
        ? "used by something else"
        : ["idle", "busy"].includes(state)
          ? "free"
          : "not offered";
      return element(
        "div",
        { className: `device ${holders.length > 0 ? "held" : ""}` },
        quiet(`${label(name.replace(/^gpus$/, "GPU"))} ${index}: `),
        ...(holders.length > 0
          ? holders.flatMap((job, at) => [at > 0 ? ", " : "", ...holder(job)])
          : [unheld]),
      );
    });
  });
}

function otherJobs(jobs) {
  const counts = new Map();
  for (const { user } of jobs) counts.set(user, (counts.get(user) ?? 0) + 1);
  const named = [...counts].sort((a, b) => b[1] - a[1]).slice(0, usersOnAMachine);
  const more = counts.size > named.length ? `, and ${plural(counts.size - named.length, "more user")}` : "";
  const parts = named.flatMap(([user, all], at) => [
    at > 0 ? ", " : "",
    userLink(user, userName(user, 20)),
    ` ${plural(all, "job")}`,
  ]);
  return element("div", {}, ...parts, more);
}

function stateOf({ state, silent_for, time_left, reason }) {
  const parts = [
    silent_for === null ? state : `${state} for ${duration(silent_for)}`,
    ...(time_left === null ? [] : [`${duration(time_left)} left`]),
    ...(reason ? [label(reason, 60)] : []),
  ];
  return td(parts.join(", "), `text wraps ${["silent", "dead", "gone"].includes(state) ? "worse" : ""}`);
}

function machineRow(worker, name, jobs) {
  const free = (resource, show) =>
    resource in worker.has ? `${show(worker.free[resource] ?? 0)} of ${show(worker.has[resource])}` : "-";
  const holdsNoDevice = ({ devices }) => Object.values(devices).flat().length === 0;
  return row(
    td(name),
    stateOf(worker),
    td(`${count(worker.running)} of ${count(worker.seats)}`),
    td(free("cpus", figure)),
    td(free("memory", (bytes) => `${figure(bytes / 2 ** 30)} GiB`)),
    td(
      [
        element("div", { className: "devices" }, ...deviceBoxes(worker, jobs)),
        otherJobs(jobs.filter(holdsNoDevice)),
      ],
      "holders",
    ),
  );
}

export async function refreshMachines({ total }) {
  const [{ workers, pools }, { jobs }] = await Promise.all([
    ask("GET", "workers"),
    ask("GET", "ps", { limit: 1 }),
  ]);
  const running = jobs.filter(({ state }) => state === "running");
  const shown = workers.slice(0, machinesShown);
  const names = shortNames(
    shown.map(({ name }) => name),
    30,
  );
  const titles = {
    machine: "",
    state: "text",
    jobs: "",
    "free CPUs": "",
    "free memory": "",
    "who has it": "text",
  };
  const head = row(...Object.entries(titles).map(([title, className]) => heading(title, { className })));
  const body = shown.map((worker, index) =>
    machineRow(
      worker,
      names[index],
      running.filter((job) => job.worker === worker.name),
    ),
  );
  const notes = [
    ...(workers.length === 0 ? ["No worker is connected. `fairfeed work` starts one."] : []),
    ...(workers.length > shown.length ? [`\`fairfeed workers\` lists all ${count(workers.length)}.`] : []),
    ...(running.length >= 1000 && total.running > running.length
      ? [`Only ${count(running.length)} of the running jobs are shown, so a GPU that looks free may be held.`]
      : []),
    ...pools.map(
      ({ name, max, failure }) =>
        `The pool ${label(name)} runs up to ${plural(max, "pilot")}${failure ? `. They are failing: ${label(failure, 300)}` : "."}`,
    ),
  ];
  redraw(
    byId("machines"),
    body.length > 0 ? table([head], body) : "",
    ...notes.map((note) => paragraph(note)),
  );
}
