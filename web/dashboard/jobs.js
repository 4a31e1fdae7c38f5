// The list of jobs, newest first. Its filters are in the address, so that one can link to them.
import { byId, element } from "../dom.js";
import { duration, label } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask } from "./api.js";
import { clock, progressOf, showJob, workOf } from "./job.js";
import { button, link, paragraph, redraw, refreshSoon, td } from "./widgets.js";

const jobsOnAPage = 50;
const newest = 1e15;
const filterForm = byId("job-filter");
let pageStarts = [newest];

export const jobsAddress = (filter) => `#jobs?${new URLSearchParams(filter)}`;

/** The server looks at a few thousand for each request, so a rare match may need `next` again. */
export async function findJobs(filter, limit, before = newest, requests = 10) {
  const found = [];
  for (; requests > 0 && before !== null && found.length < limit; --requests) {
    const { jobs, next } = await ask("GET", "jobs", { ...filter, before, limit: limit - found.length });
    found.push(...jobs);
    before = next;
  }
  return { found, next: before };
}

function jobRow(job) {
  const last = job.state === "running" ? null : job.attempts.at(-1);
  const reason = job.state === "done" ? "" : label(job.reason ?? "", 60);
  return row(
    td(link(`job ${job.id}`, String(job.id), () => showJob(job.id))),
    td(label(job.user, 24), "text"),
    td(job.state, `text state-${job.state}`),
    td(label(workOf(job).slice(0, 200), 80), "text"),
    td(label(job.batch, 24), "text"),
    td(clock(job.submitted)),
    td(last ? duration(last.runtime) : ""),
    td(job.progress ? element("span", {}, ...progressOf(job, 40)) : reason, "text"),
  );
}

function jobPager(next) {
  const turn = (starts) => () => {
    pageStarts = starts;
    refreshSoon();
  };
  return [
    button("newer", "Newer", turn(pageStarts.slice(0, -1)), { disabled: pageStarts.length === 1 }),
    " ",
    button("older", "Older", turn([...pageStarts, next]), { disabled: next === null }),
  ];
}

export function readJobFilter(query) {
  for (const field of filterForm.querySelectorAll("input, select")) field.value = query.get(field.name) ?? "";
  pageStarts = [newest];
}

async function jobNamedBy(search) {
  if (!/^\d{1,15}$/.test(search) || pageStarts.length > 1) return [];
  return ask("GET", `jobs/${search}`).then(
    (job) => [job],
    () => [],
  );
}

export async function refreshJobs() {
  const filter = Object.fromEntries(
    [...new FormData(filterForm)].map(([name, value]) => [name, value.trim()]),
  );
  const named = filter.user || filter.batch || filter.state ? [] : await jobNamedBy(filter.search);
  const { found, next } = await findJobs(filter, jobsOnAPage, pageStarts.at(-1));
  const jobs = [...named, ...found.filter(({ id }) => id !== named[0]?.id)];
  const titles = [
    "id",
    "user",
    "state",
    "command or payload",
    "batch",
    "submitted",
    "ran",
    "progress or reason",
  ];
  const isNumber = (title) => title === "submitted" || title === "ran";
  const head = row(...titles.map((title) => heading(title, { className: isNumber(title) ? "" : "text" })));
  const none = next === null ? "No job matches." : `No match back to job ${next}; Older looks further.`;
  redraw(
    byId("jobs"),
    jobs.length > 0 ? table([head], jobs.map(jobRow)) : paragraph(element("em", {}, none)),
  );
  redraw(byId("job-pager"), ...jobPager(next));
}

filterForm.onsubmit = (event) => event.preventDefault();
filterForm.oninput = () => {
  history.replaceState(null, "", jobsAddress([...new FormData(filterForm)].filter(([, value]) => value)));
  pageStarts = [newest];
  refreshSoon();
};
