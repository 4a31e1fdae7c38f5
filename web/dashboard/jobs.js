// The list of jobs, newest first. Its filters are in the address, so that one can link to them.
import { byId, element } from "../dom.js";
import { duration, label, shortName } from "../format.js";
import { heading, row, table } from "../tables.js";
import { addressOf, amendAddress } from "./address.js";
import { ask, nullIf, viewer } from "./api.js";
import { userName } from "./names.js";
import { clock, jobLink, progressOf, workOf } from "./job.js";
import { button, paragraph, redraw, refreshSoon, td } from "./widgets.js";

const jobsOnAPage = 50;
const newest = 1e15;
const filterForm = byId("job-filter");
let pageStarts = [newest];

export const jobsAddress = (filter) => addressOf("jobs", filter);

/** The server looks at a few thousand for each request, so a rare match may need `next` again. */
async function findJobs(filter, limit, before) {
  const found = [];
  for (let requests = 10; requests > 0 && before !== null && found.length < limit; --requests) {
    const { jobs, next } = await ask("GET", "jobs", { ...filter, before, limit: limit - found.length });
    found.push(...jobs);
    before = next;
  }
  return { found, next: before };
}

function jobRow(job) {
  const last = job.state === "running" ? null : job.attempts.at(-1);
  const reason =
    ["done", "running"].includes(job.state) || !job.reason
      ? ""
      : (job.ended === null ? "last time, " : "") + label(job.reason, 60);
  return row(
    td(jobLink(job.id, String(job.id))),
    td(userName(job.user, 24), "text"),
    td(job.state, `text state-${job.state}`),
    td(label(workOf(job).slice(0, 200), 80), "text"),
    td(shortName(job.batch, 24), "text"),
    td(clock(job.submitted)),
    td(last ? duration(last.runtime) : job.state === "running" ? "still running" : ""),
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

/** An id names its job whatever the other filters say. */
async function jobNamedBy(search) {
  const id = search.match(/^(?:job )?#?(\d{1,15})$/i)?.[1];
  if (!id || pageStarts.length > 1) return [];
  return [(await ask("GET", `jobs/${id}`).catch(nullIf(400, 403, 404))) ?? []].flat();
}

export async function refreshJobs() {
  const filter = Object.fromEntries(
    [...new FormData(filterForm)].map(([name, value]) => [name, value.trim()]),
  );
  const named = await jobNamedBy(filter.search);
  const { found, next } = (await findJobs(filter, jobsOnAPage, pageStarts.at(-1)).catch(nullIf(403))) ?? {
    found: [],
    next: null,
  };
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
  const none =
    next === null
      ? `No job ${viewer.isAdmin ? "" : "of yours "}matches.`
      : `No match back to job ${next}; Older looks further.`;
  redraw(
    byId("jobs"),
    jobs.length > 0 ? table([head], jobs.map(jobRow)) : paragraph(element("em", {}, none)),
  );
  redraw(byId("job-pager"), ...jobPager(next));
}

filterForm.onsubmit = (event) => event.preventDefault();
filterForm.oninput = () => {
  amendAddress(Object.fromEntries(new FormData(filterForm)));
  pageStarts = [newest];
  refreshSoon();
};
