// One job: what holds it, its attempts and its log, and what can be done to it.
import { byId, element } from "../dom.js";
import { duration, figure, label, plain } from "../format.js";
import { ask, send } from "./api.js";
import { attempt, button, facts, openDialog, paragraph, redraw } from "./widgets.js";

const logShown = 200_000;
const secondsBetweenWhys = 10;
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

export function showJob(id) {
  opened = { id };
  byId("job-title").textContent = `Job ${id}`;
  redraw(byId("job-facts"));
  redraw(byId("job-log"));
  openDialog(byId("job"));
}

function jobActions({ id, state }) {
  const act = (path, text, done) =>
    button(path, text, () =>
      attempt(byId("job").querySelector(".said"), async () => {
        const { changed } = await ask("POST", path, { ids: [id] });
        opened.why = null;
        return changed > 0 ? done : "Nothing changed.";
      }),
    );
  if (state === "done") return [];
  if (state === "failed" || state === "cancelled") return [act("retry", "Retry", "It is queued again.")];
  const boost = state === "running" ? [] : [act("boost", "Boost", "It is first among its user's jobs.")];
  return [...boost, act("cancel", "Cancel job", "It is cancelled.")];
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

/** It reads on from where it was, and keeps the end. */
async function followLog(shown, job) {
  if (shown.attempt !== job.attempt) {
    Object.assign(shown, { attempt: job.attempt, offset: 0, log: "", decoder: new TextDecoder() });
  }
  while (shown.attempt > 0 && shown === opened) {
    const response = await send("GET", `jobs/${job.id}/log`, {
      attempt: shown.attempt,
      offset: shown.offset,
    });
    const bytes = await response.arrayBuffer();
    if (bytes.byteLength === 0) break;
    shown.offset += bytes.byteLength;
    shown.log = (shown.log + shown.decoder.decode(bytes, { stream: true })).slice(-logShown);
  }
  const start = shown.log.length === logShown ? `(\`fairfeed logs ${job.id}\` has the start)\n` : "";
  return start + plain(shown.log) || "(empty)";
}

export async function refreshJob() {
  if (!byId("job").open) return;
  const shown = opened;
  const job = await ask("GET", `jobs/${shown.id}`).catch((error) =>
    error.status === 404 ? null : Promise.reject(error),
  );
  if (!job) return redraw(byId("job-facts"), paragraph("This job is no longer kept."));

  // The time of a queued job takes a simulation.
  if (
    shown.why?.state !== "queued" ||
    job.state !== "queued" ||
    Date.now() > shown.asked + secondsBetweenWhys * 1000
  ) {
    Object.assign(shown, { why: await ask("GET", `jobs/${job.id}/why`), asked: Date.now() });
  }
  const [why, log] = [shown.why.text, await followLog(shown, job)];
  if (shown !== opened) return;
  const work = element("pre", { tabIndex: 0 }, plain(workOf(job)));
  redraw(
    byId("job-facts"),
    paragraph(element("strong", {}, plain(why))),
    ...(job.progress ? [paragraph(...progressOf(job, 256))] : []),
    paragraph(...jobActions(job)),
    work,
    jobFacts(job),
  );
  const box = byId("job-log");
  const isAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
  redraw(box, log);
  if (isAtEnd) box.scrollTop = box.scrollHeight;
}
