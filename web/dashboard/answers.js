// The three questions at the top.
import { byId, element } from "../dom.js";
import { count, duration, label, plain, plural } from "../format.js";
import { unitName } from "./activity.js";
import { ask, viewer } from "./api.js";
import { userName } from "./names.js";
import { jobLink } from "./job.js";
import { jobsAddress } from "./jobs.js";
import { userLink } from "./users.js";
import { paragraph, quiet, redraw } from "./widgets.js";

const mostNamed = 3;

const verdict = (text, className = "") => element("p", { className: `verdict ${className}` }, text);
const items = (all) => element("ul", {}, ...all.map((parts) => element("li", {}, ...parts)));

export function drawSharing({ short, doubtful, fairness, unit, is_mixed, samples }, { total }) {
  const isServed = ({ service }) => service > 0;
  if (total.queued > 0 && total.running === 0 && !samples.slice(-3).some(isServed))
    return redraw(byId("sharing"), verdict("Nothing is running"));
  if (!samples.some(isServed)) return redraw(byId("sharing"), verdict("No job has started lately"));
  const no = is_mixed
    ? [
        verdict(`Not in ${unitName(unit)}`),
        paragraph("Part of the policy shares out something else, so it may intend this."),
      ]
    : [verdict("No", "worse")];
  const unsure = [
    verdict("Too early to tell"),
    paragraph("So few jobs have started that this may be chance:"),
  ];
  const behind = (short.length > 0 ? short : doubtful).map(({ user, service, entitlement }) => [
    userLink(user),
    entitlement > 0
      ? ` has had ${count((100 * Math.max(service, 0)) / entitlement)}% of what was due`
      : " is waiting, and has had nothing yet",
  ]);
  redraw(
    byId("sharing"),
    ...(short.length > 0 ? no : doubtful.length > 0 ? unsure : [verdict("Yes", "better")]),
    items(behind),
    behind.length > 0 && short.length === 0
      ? ""
      : paragraph(
          quiet(
            `The fairness index is ${fairness.toFixed(3)}, of ${unitName(unit)} among the users with jobs in hand.`,
          ),
        ),
  );
}

/** In a queue that is moving, the job has often started by now. */
async function whyOf({ oldest_job, paused }) {
  if (oldest_job === null) return [quiet(paused ? "They are paused." : "")];
  const why = await ask("GET", `jobs/${oldest_job}/why`, { brief: true }).catch(() => null);
  if (why?.state !== "queued") return [quiet("They are starting, in turn.")];
  return [quiet(`${plain(why.text.replace(/^Job \d+ is queued\. /, ""))} `), jobLink(oldest_job)];
}

/** Those who are short of their share; then, of the busiest, those whose oldest job has waited longest. */
export async function drawWaiting({ total, users }, { short }) {
  const rowOf = async ({ user }) =>
    users.find((each) => each.user === user) ?? (await ask("GET", "status", { user })).users[0];
  const first = await Promise.all(short.slice(0, mostNamed - 1).map(rowOf));
  const longest = [...new Set([...first, ...users.toSorted((a, b) => b.oldest_wait - a.oldest_wait)])]
    .filter(({ oldest_wait }) => oldest_wait !== null)
    .slice(0, mostNamed);
  const whys = await Promise.all(longest.map(whyOf));
  const said = longest.map((user, index) => [
    userLink(user.user),
    `, ${plural(user.queued, "job")}, for up to ${duration(user.oldest_wait)}. `,
    ...whys[index],
  ]);
  const held =
    total.queued > 0 && said.length === 0
      ? element("a", { href: jobsAddress({ state: "held" }) }, "See those that are held")
      : "";
  redraw(
    byId("waiting"),
    verdict(total.queued === 0 ? "Nobody" : plural(total.queued, "job")),
    items(said),
    users.filter(({ oldest_wait }) => oldest_wait !== null).length > said.length
      ? paragraph(quiet("Others are waiting too."))
      : "",
    held,
  );
}

/** It is red while one of the latest is within the charts' time. */
export async function drawFailures({ total }, { now, span }) {
  if (total.failed === 0) return redraw(byId("failures"), verdict("Nothing", "better"));
  const { jobs } = await ask("GET", "failures", { limit: mostNamed });
  const isFresh = jobs.some(({ ended }) => ended > now - span);
  const about = (job) => [
    jobLink(job.id),
    ` of ${userName(job.user)}, ${duration(Math.max(Math.round(now - job.ended), 1))} ago: `,
    quiet(label(job.reason, 90)),
  ];
  redraw(
    byId("failures"),
    verdict(`${plural(total.failed, "job")} in all`, isFresh ? "worse" : ""),
    items(jobs.map(about)),
    element(
      "a",
      { href: jobsAddress({ state: "failed" }) },
      viewer.isAdmin ? "See those that are kept" : "See yours",
    ),
  );
}
