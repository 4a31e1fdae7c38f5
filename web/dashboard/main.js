// The dashboard: signs in, and keeps the view that is open up to date.
import { byId } from "../dom.js";
import { count, label, plural } from "../format.js";
import { drawActivity, readActivity } from "./activity.js";
import { drawFailures, drawSharing, drawWaiting } from "./answers.js";
import { ask, isSignedOut, signIn, signOut, viewer } from "./api.js";
import { refreshJob } from "./job.js";
import { readJobFilter, refreshJobs } from "./jobs.js";
import { refreshTree } from "./tree.js";
import { forgetUsage, refreshUsage } from "./usage.js";
import { drawUsers, refreshUser, usersAsked } from "./users.js";
import { drawReplay, refreshPolicy } from "./what_if.js";
import { attempt, button, quiet, redraw, refreshSoon } from "./widgets.js";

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
  usage: refreshUsage,
  policy: () => Promise.all([refreshPolicy(), refreshTree()]),
};
let view = null;
let isSignedIn = false;

function showView() {
  const [name, query] = location.hash.slice(1).split("?");
  view = isSignedIn ? (Object.hasOwn(views, name) ? name : "overview") : null;
  for (const each of Object.keys(views)) byId(`${each}-view`).hidden = each !== view;
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  for (const part of document.querySelectorAll(".inside")) part.hidden = !isSignedIn;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("outside").hidden = isSignedIn;
  if (view === "jobs") readJobFilter(new URLSearchParams(query));
  forgetUsage();
}

function drawStanding({ paused, policy, workers, total, user_count, leader }) {
  const parts = [
    `${count(total.running)} running and ${count(total.queued)} queued`,
    plural(user_count, "user"),
    `${plural(workers.seats, "seat")} on ${plural(workers.count, "worker")}`,
    `policy ${label(policy)}`,
    ...(leader === null ? [] : [`led by ${label(leader)}`]),
  ];
  redraw(byId("standing"), parts.join(" · "));
  const toggle = () =>
    attempt(byId("refusal"), () => ask("POST", paused ? "resume" : "pause").then(() => ""));
  redraw(
    byId("viewer"),
    quiet(`${label(viewer.name)}${viewer.isAdmin ? ", admin" : ""}`),
    viewer.isAdmin ? button("pause", paused ? "Resume the queue" : "Pause the queue", toggle) : "",
    button("out", "Sign out", signOut),
  );
}

/** Returns what is wrong, if anything. */
async function refresh() {
  if (!isSignedIn || location.hash.startsWith("#sign-in=")) {
    isSignedIn = await signIn();
    showView();
    if (!isSignedIn) return "";
  }
  await Promise.all([refreshJob(), refreshUser()]);
  const status = await ask("GET", "status", { limit: view === "overview" ? usersAsked().limit : 0 });
  drawStanding(status);
  await views[view](status);
  if (status.failure !== null)
    return `The queue cannot be written, so no job starts: ${label(status.failure, 300)}`;
  return status.paused ? "The queue is paused, so no job starts." : "";
}

/** It rests ten times as long as it worked, so that a large queue is not slowed by being watched. */
async function keepFresh() {
  for (;;) {
    const woken = new AbortController();
    const stale = new Promise((resolve) => addEventListener("stale", resolve, { signal: woken.signal }));
    const [began, wasSignedIn] = [performance.now(), isSignedIn];
    const trouble = await refresh().catch((error) => {
      if (error.status === undefined) reportError(error);
      if (!isSignedOut(error)) return `This may be out of date: ${label(error.message, 300)}`;
      isSignedIn = false;
      showView();
      return "";
    });
    redraw(byId("trouble"), ...(trouble ? [trouble] : []));
    const rest = Math.min(Math.max(2000, wasSignedIn ? 10 * (performance.now() - began) : 0), 15_000);
    const isWatched = !document.hidden && (isSignedIn || trouble !== "");
    await Promise.race(isWatched ? [stale, new Promise((resolve) => setTimeout(resolve, rest))] : [stale]);
    woken.abort();
  }
}

onhashchange = () => {
  showView();
  refreshSoon();
};
document.onvisibilitychange = refreshSoon;
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  drawReplay();
  refreshSoon();
};
keepFresh();
