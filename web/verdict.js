// Which policy is better, for whom, and who pays. The terminal says the same: see src/report/tables.cpp.
import { element } from "./dom.js";
import { count, plural } from "./format.js";
import { measures, trendOf } from "./measures.js";
import { usersMatching } from "./tables.js";

const usersForClasses = 10;
const usersSingledOut = 2;

/** With fewer users, each can be shown. */
export const hasClasses = ({ policies: [{ light, heavy }] }) =>
  light.users > 0 && heavy.users > 0 && light.users + heavy.users >= usersForClasses;

/** Says how someone fares, by whether more of their waits, and of any `others`, improve than worsen. */
function outcome(before, after, ...others) {
  const trends = [measures.meanWait, measures.p99Wait, ...others].map((measure) =>
    trendOf(measure, before, after),
  );
  const balance = trends.reduce((sum, trend) => sum + trend);
  if (balance !== 0) return balance > 0 ? "better" : "worse";
  return trends.some(Boolean) ? "mixed" : "much the same";
}

const inWords = (parts) => new Intl.ListFormat("en").format(parts);

function headline(view, users, policy) {
  const [first] = view.policies;
  const parties = hasClasses(view)
    ? ["light", "heavy"].map((kind) => [
        `the ${plural(first[kind].users, `${kind} user`)}`,
        outcome(first[kind], policy[kind]),
      ])
    : users.map((user) => [
        view.phrase(user),
        outcome(first.users[user], policy.users[user], measures.throughput),
      ]);
  const clauses = ["better", "worse", "mixed", "much the same"].flatMap((word) => {
    const names = parties.filter(([, each]) => each === word).map(([name]) => name);
    if (names.length === 0) return [];
    const isEveryone = names.length === parties.length && names.length > 1 && !hasClasses(view);
    const whom = isEveryone ? "every user" : names.length > 3 ? plural(names.length, "user") : inWords(names);
    const className = word === "better" || word === "worse" ? word : "";
    return [[element("span", { className }, word), ` for ${whom}`]];
  });
  const joined = clauses.flatMap((clause, index) => [
    index === 0 ? "" : index + 1 < clauses.length ? ", " : ", and ",
    ...clause,
  ]);
  return element("h2", {}, `Against ${first.title}, ${policy.title} is `, ...joined, ".");
}

/**
 * They are ranked by the change in time, times their number of jobs, so that one unlucky job does not come first.
 * A change that rounding hides comes last.
 */
function usersMoved(view, users, policy, measure, trend, nameOf) {
  const [before, after] = [view.policies[0].users, policy.users];
  const timeOf = (figures) =>
    measure === measures.throughput && measure.of(figures) > 0
      ? figures.jobs / measure.of(figures)
      : measure.of(figures);
  const weight = (user) => Math.abs(timeOf(after[user]) - timeOf(before[user])) * before[user].jobs;
  const shown = (user) => {
    const [from, to] = [before, after].map((figures) => measure.of(figures[user]));
    return [measure.show(from, [to]), measure.show(to, [from])];
  };
  const moved = users
    .filter((user) => trendOf(measure, before[user], after[user]) === trend)
    .map((user) => [user, ...shown(user)])
    .sort(([a, aFrom, aTo], [b, bFrom, bTo]) => (aFrom === aTo) - (bFrom === bTo) || weight(b) - weight(a));
  if (moved.length === 0) return [];
  const named = moved
    .slice(0, usersSingledOut)
    .flatMap(([user, from, to], index) => [index > 0 ? ", " : "", nameOf(user), ` from ${from} to ${to}`]);
  const more = moved.length > usersSingledOut ? `, and ${count(moved.length - usersSingledOut)} more` : "";
  const word = element("strong", { className: trend > 0 ? "better" : "worse" }, trend > 0 ? "gains" : "pays");
  return [element("li", {}, word, ` in ${measure.title}: `, ...named, more)];
}

/** Compares each policy with the first. `nameOf(user)` may give a button. */
export function verdicts(view, nameOf = view.phrase) {
  const users = usersMatching(view);
  if (users.length === 0) return [];
  return view.policies.slice(1).map((policy) => {
    const lines = [1, -1].flatMap((trend) =>
      [measures.meanWait, measures.throughput].flatMap((measure) =>
        usersMoved(view, users, policy, measure, trend, nameOf),
      ),
    );
    const list =
      lines.length > 0 ? lines : [element("li", {}, "No user gains or pays in mean wait or throughput.")];
    return element(
      "div",
      { className: "verdict" },
      headline(view, users, policy),
      element("ul", {}, ...list),
    );
  });
}
