// The dashboard: signs in, and keeps the view that is open up to date.
import { byId } from "../dom.js";
import { count, label, plural, shortName } from "../format.js";
import { readAddress } from "./address.js";
import { drawActivity, readActivity } from "./activity.js";
import { drawFailures, drawSharing, drawWaiting } from "./answers.js";
import { ask, isSignedOut, linkCode, signIn, signOut, useLink, viewer } from "./api.js";
import { openJob, refreshJob } from "./job.js";
import { readJobFilter, refreshJobs } from "./jobs.js";
import { refreshMachines } from "./machines.js";
import { attempt, forgetMessage, reviewerOf } from "./messages.js";
import { keepFresh } from "./refreshing.js";
import { refreshSchedules } from "./schedules.js";
import { refreshTree } from "./tree.js";
import { forgetUsage, refreshUsage } from "./usage.js";
import { drawUsers, refreshUser, usersAsked } from "./users.js";
import { drawReplay, refreshPolicy } from "./what_if.js";
import { action, button, quiet, redraw, refreshSoon } from "./widgets.js";

const views = {
  async overview(status) {
    const activity = await readActivity();
    const asked = usersAsked();
    drawSharing(activity, status);
    drawActivity(activity);
    drawUsers(asked.search || asked.offset > 0 ? await ask("GET", "status", asked) : status, activity);
    await Promise.all([drawWaiting(status, activity), drawFailures(status, activity)]);
  },
  jobs: refreshJobs,
  machines: refreshMachines,
  schedules: refreshSchedules,
  usage: refreshUsage,
  policy: () => Promise.all([refreshPolicy(), refreshTree()]),
};
let view = null;
let lastAddress = "#overview";
let isSignedIn = false;

function showView() {
  const { view: name, query } = readAddress();
  if (!isSignedIn && !linkCode()) lastAddress = location.hash || lastAddress;
  view = isSignedIn ? (Object.hasOwn(views, name) ? name : "overview") : null;
  for (const each of Object.keys(views)) byId(`${each}-view`).hidden = each !== view;
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  for (const part of document.querySelectorAll(".inside")) part.hidden = !isSignedIn;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("outside").hidden = isSignedIn;
  if (view === "jobs") readJobFilter(query);
  if (isSignedIn && /^\d{1,15}$/.test(query.get("job")))
    openJob(query.get("job"), Number(query.get("attempt")));
  forgetMessage(byId("refusal"));
  forgetUsage();
}

function drawStanding({ paused, policy, workers, total, user_count, leader }) {
  const parts = [
    `${count(total.running)} running and ${count(total.queued)} queued`,
    plural(user_count, "user"),
    `${plural(workers.seats, "slot")} on ${plural(workers.count, "worker")}`,
    `policy ${label(policy)}`,
    ...(leader === null ? [] : [`led by ${label(leader)}`]),
  ];
  redraw(byId("standing"), parts.join(" · "));
  const toggle = () =>
    attempt(byId("refusal"), () => ask("POST", paused ? "resume" : "pause").then(() => ""));
  redraw(
    byId("viewer"),
    quiet(`${shortName(viewer.name)}${viewer.isAdmin ? ", admin" : ""}`),
    viewer.isAdmin ? action("pause", paused ? "Resume the queue" : "Pause the queue", toggle) : "",
    button("out", "Sign out", signOut),
  );
}

/** A page that has shown one viewer's jobs is loaded afresh for the next. */
async function enter() {
  const isLinkSpent = Boolean(linkCode()) && !(await useLink(lastAddress));
  const before = viewer.name;
  isSignedIn = await signIn();
  if (isSignedIn && before !== "" && before !== viewer.name) location.reload();
  showView();
  const instead = isSignedIn ? ` You are still signed in as ${shortName(viewer.name)}.` : "";
  byId("notice").textContent = isLinkSpent
    ? `That link has been used already, or has expired.${instead}`
    : "";
}

function hindrance({ failure, damage, paused, paused_handlers, paused_labels }) {
  if (failure !== null) return `The queue cannot be written, so no job starts: ${label(failure, 300)}`;
  if (damage !== null) return `The queue's database is damaged: ${label(damage, 300)}`;
  if (paused) return "The queue is paused, so no job starts.";
  const kinds = [...paused_handlers, ...paused_labels];
  return kinds.length > 0 ? `The jobs of ${label(kinds.join(", "), 200)} are paused.` : "";
}

async function refreshView() {
  if (!isSignedIn || linkCode()) await enter();
  if (!isSignedIn) return "";
  const review = reviewerOf(byId("refusal"));
  const status = await ask("GET", "status", { limit: view === "overview" ? usersAsked().limit : 0 });
  review(status);
  drawStanding(status);
  await views[view](status);
  return hindrance(status);
}

/** Makes a refresh return what is wrong, if anything, and never throw. */
const guarded = (refresh) => () =>
  refresh().catch((error) => {
    if (error.status === undefined) reportError(error);
    if (!isSignedOut(error)) return `This may be out of date: ${label(error.message, 300)}`;
    isSignedIn = false;
    byId("notice").textContent = "";
    showView();
    return "";
  });

onhashchange = () => {
  byId("notice").textContent = "";
  if (!linkCode()) showView();
  refreshSoon();
};
document.onvisibilitychange = refreshSoon;
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  drawReplay();
  refreshSoon();
};
keepFresh(guarded(refreshView), 2000, true);
keepFresh(
  guarded(() => Promise.all([refreshJob(), refreshUser()]).then(() => "")),
  750,
  false,
);
