// The figures of each policy, of the light and heavy users, and of each user.
import { element } from "./dom.js";
import { count } from "./format.js";
import { changeMark, measures } from "./measures.js";

export const row = (...cells) => element("tr", {}, ...cells);
export const heading = (text, properties = {}) => element("th", properties, text);
export const table = (head, body) =>
  element("table", {}, element("thead", {}, ...head), element("tbody", {}, ...body));

const measureHeading = ({ title, about }, more) => heading(title, { title: about, ...more });

/** `all` has the same jobs' figures under each policy. The change is from the first. */
const cell = (measure, figures, all) =>
  figures.jobs === 0
    ? element("td", {}, "-")
    : element(
        "td",
        {},
        measure.show(measure.of(figures), all.map(measure.of)),
        ...changeMark(measure, all[0], figures),
      );

export function policyTable(policies) {
  const shown = Object.values(measures).filter(
    (measure) => measure !== measures.service && measure.of(policies[0]) !== undefined,
  );
  const body = policies.map((policy) =>
    row(
      heading(policy.title, { title: policy.name }),
      ...shown.map((measure) => cell(measure, policy, policies)),
    ),
  );
  return table([row(heading("policy"), ...shown.map((measure) => measureHeading(measure)))], body);
}

export function classTable(policies) {
  const shown = [measures.meanWait, measures.p99Wait];
  const kinds = ["light", "heavy"];
  const groups = kinds.map((kind) => heading(`${count(policies[0][kind].users)} ${kind}`, { colSpan: 2 }));
  const body = policies.map((policy) =>
    row(
      heading(policy.title, { title: policy.name }),
      ...kinds.flatMap((kind) =>
        shown.map((measure) =>
          cell(
            measure,
            policy[kind],
            policies.map((each) => each[kind]),
          ),
        ),
      ),
    ),
  );
  const titles = kinds.flatMap(() => shown.map((measure) => measureHeading(measure)));
  return table([row(element("td"), ...groups), row(heading("policy"), ...titles)], body);
}

const userMeasures = ({ length }) =>
  (length === 1
    ? ["meanWait", "medianWait", "p99Wait", "throughput", "finished", "slowdown", "service"]
    : ["meanWait", "p99Wait", "throughput", "finished", "service"]
  ).map((key) => measures[key]);

function userColumns({ users, names, policies }, choose) {
  const [first] = policies;
  const name = (user) =>
    element(choose ? "button" : "span", { onclick: () => choose?.(user), title: users[user] }, names[user]);
  const jobs = (user) => first.users[user].jobs;
  return [
    { title: "user", of: (user) => users[user], cell: (user) => element("td", {}, name(user)) },
    { title: "jobs", of: jobs, cell: (user) => element("td", {}, count(jobs(user))) },
    ...userMeasures(policies).flatMap((measure) =>
      policies.map((policy) => ({
        title: policies.length === 1 ? measure.title : policy.title,
        about: measure.about,
        of: (user) => measure.of(policy.users[user]),
        cell: (user) =>
          cell(
            measure,
            policy.users[user],
            policies.map((each) => each.users[user]),
          ),
      })),
    ),
  ];
}

export const mostUserRows = 100;

/** Returns the users who have jobs, and whose name has `find` in it. */
export function usersMatching({ users, policies }, find = "") {
  const folded = (text) => text.normalize().toLowerCase();
  const wanted = folded(find.trim());
  return [...users.keys()].filter(
    (user) => policies[0].users[user].jobs > 0 && folded(users[user]).includes(wanted),
  );
}

/**
 * The first of `users`, and the `chosen` one wherever they stand. `sort` is a column's number from 1, which is
 * negative for the largest first. A click calls `choose(user)` or `sortBy(sort)`, if there is one.
 */
export function userTable(view, users, { chosen = null, sort = 0, choose, sortBy } = {}) {
  const columns = userColumns(view, choose);
  const key = columns[Math.abs(sort) - 1]?.of;
  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b);
  const sorted = key ? users.toSorted((a, b) => Math.sign(sort) * order(key(a), key(b))) : users;
  const headings = columns.map(({ title, about = "" }, index) => {
    const isSorted = Math.abs(sort) === index + 1;
    const onclick = () => sortBy(isSorted ? -sort : index === 0 ? 1 : -index - 1);
    return heading(sortBy ? element("button", { onclick }, title) : title, {
      title: about,
      ariaSort: isSorted ? (sort > 0 ? "ascending" : "descending") : null,
    });
  });
  const body = sorted
    .filter((user, place) => place < mostUserRows || user === chosen)
    .map((user) =>
      element("tr", { className: user === chosen ? "chosen" : "" }, ...columns.map(({ cell }) => cell(user))),
    );
  const colSpan = view.policies.length;
  const groups = userMeasures(view.policies).map((measure) => measureHeading(measure, { colSpan }));
  return table(
    [...(colSpan > 1 ? [row(element("td"), element("td"), ...groups)] : []), row(...headings)],
    body,
  );
}
