// One job: what holds it, its attempts and its log, and what can be done to it.
import { byId, element } from "../dom.js";
import { duration, figure, label, plain } from "../format.js";
import { amendAddress } from "./address.js";
import { ask, nullIf } from "./api.js";
import { LogTail } from "./log.js";
import { attempt, reviewerOf } from "./messages.js";
import { action, facts, link, openDialog, paragraph, redraw, refreshSoon } from "./widgets.js";

const secondsBetweenWhys = 10;
const attemptsOffered = 100;
const jobSaid = byId("job").querySelector(".said");
let opened = null;

export const clock = (time) => (time === null ? "" : new Date(time * 1000).toLocaleString());

export const workOf = (job) => (job.command ?? job.payload).replace(/^exec /, "");

/** What a running job has said of how far it is, as a bar and a text. */
export function progressOf({ progress }, most) {
  if (!progress) return [];
  const message = label(progress.message, most);
  if (progress.fraction === null) return [message];
  const bar = element("progress", { value: progress.fraction, ariaLabel: "progress" });
  return [bar, ` ${Math.round(100 * progress.fraction)}% ${message}`];
}

/** With no `chosenAttempt`, the log is that of the latest. */
export function openJob(id, chosenAttempt = 0) {
  opened = { id, chosenAttempt };
  byId("job-title").textContent = `Job ${id}`;
  for (const part of ["job-facts", "job-attempts", "job-log"]) redraw(byId(part));
  byId("job-attempts").hidden = true;
  openDialog(byId("job"));
}

export const jobLink = (id, text = `job ${id}`) =>
  link(`job ${id}`, text, () => {
    amendAddress({ job: id, attempt: 0 }, true);
    openJob(id);
  });

function jobActions({ id, state }) {
  const act = (path, text, done, holds) =>
    action(path, text, () => {
      let hasChanged = false;
      const change = async () => {
        hasChanged = (await ask("POST", path, { ids: [id] })).changed > 0;
        opened.why = null;
        return hasChanged ? done : "Nothing changed.";
      };
      attempt(jobSaid, change, (job) => (hasChanged ? holds(job) : job.state === state));
    });
  const isWaiting = (job) => job.state === "queued" || job.state === "held";
  if (state === "done") return [];
  if (state === "failed" || state === "cancelled")
    return [act("retry", "Retry", "It is queued again.", isWaiting)];
  const boost =
    state === "running" ? [] : [act("boost", "Boost", "It is first among its user's jobs.", isWaiting)];
  const isStopped = (job) => job.cancelling || job.state === "cancelled";
  return [...boost, act("cancel", "Cancel job", "It is cancelled.", isStopped)];
}

function jobFacts(job) {
  const pairs = (object) =>
    label(
      Object.entries(object)
        .map((pair) => pair.join("="))
        .join(", "),
      2000,
    );
  const tries = job.attempts
    .slice(-5)
    .map(({ number, runtime, reason, cpu_time, peak_memory }) => [
      `attempt ${number}`,
      `${duration(runtime)}; ${label(reason, 1000)}` +
        (cpu_time === null
          ? ""
          : `; ${duration(cpu_time)} of CPU time and ${figure(peak_memory / 2 ** 20)} MiB at most`),
    ]);
  return facts({
    user: label(job.user, 256),
    worker: job.worker && label(job.worker, 256),
    batch: label(job.batch, 256),
    handler: label(job.handler, 256),
    key: label(job.key, 512),
    "unique key": label(job.unique_key, 512),
    sequence: label(job.sequence, 512),
    priority: job.priority && String(job.priority),
    labels: pairs(job.labels),
    needs: pairs(job.need),
    folder: label(job.folder, 1000),
    submitted: clock(job.submitted),
    started: clock(job.started),
    ...Object.fromEntries(tries),
  });
}

/** The time of a queued job takes a simulation, so it is asked for seldom. */
async function readWhy(shown) {
  if (shown.why?.state === "queued" && Date.now() < shown.asked + secondsBetweenWhys * 1000) return;
  Object.assign(shown, { why: await ask("GET", `jobs/${shown.id}/why`), asked: Date.now() });
}

async function followLog(shown, attempt) {
  if (shown.log?.attempt !== attempt) shown.log = new LogTail(shown.id, attempt);
  const { log } = shown;
  for (let more = true, reads = 0; more && reads < 10; ++reads) {
    more = attempt > 0 && (await log.readOn());
    if (shown !== opened) return;
    const box = byId("job-log");
    const isAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
    redraw(box, log.text);
    if (isAtEnd) box.scrollTop = box.scrollHeight;
  }
}

function offerAttempts({ attempt }, chosenAttempt) {
  const select = byId("job-attempts");
  const earlier = Array.from(
    { length: Math.min(attempt - 1, attemptsOffered) },
    (_, back) => attempt - 1 - back,
  );
  redraw(
    select,
    element("option", { value: 0 }, `attempt ${attempt}, the latest`),
    ...earlier.map((number) => element("option", { value: number }, `attempt ${number}`)),
  );
  select.value = earlier.includes(chosenAttempt) ? chosenAttempt : 0;
  select.hidden = earlier.length === 0;
}

async function readJob(shown) {
  const review = reviewerOf(jobSaid);
  const attemptOf = (job) => Math.min(shown.chosenAttempt || Infinity, job.attempt);
  // Each request waits for the network, so they go together, on the guess that no new attempt has begun.
  const [job] = await Promise.all([
    ask("GET", `jobs/${shown.id}`),
    readWhy(shown),
    shown.job && followLog(shown, attemptOf(shown.job)),
  ]);
  shown.job = job;
  if (shown.why?.state !== job.state) await readWhy(Object.assign(shown, { asked: 0 }));
  if (shown !== opened) return;
  review(job);
  redraw(
    byId("job-facts"),
    paragraph(element("strong", {}, plain(shown.why?.text ?? ""))),
    paragraph(...progressOf(job, 256)),
    paragraph(...jobActions(job)),
    element("pre", { tabIndex: 0 }, plain(workOf(job))),
    jobFacts(job),
  );
  offerAttempts(job, shown.chosenAttempt);
  if (shown.log?.attempt !== attemptOf(job)) await followLog(shown, attemptOf(job));
}

export async function refreshJob() {
  if (!byId("job").open) return;
  const shown = opened;
  if ((await readJob(shown).catch(nullIf(403, 404))) === null && shown === opened)
    redraw(byId("job-facts"), paragraph("This job is no longer kept, or is not yours to see."));
}

byId("job-attempts").onchange = ({ target }) => {
  opened.chosenAttempt = Number(target.value);
  amendAddress({ attempt: opened.chosenAttempt });
  refreshSoon();
};

// The event comes late, when another job may be open.
byId("job").onclose = () => byId("job").open || amendAddress({ job: 0, attempt: 0 });
