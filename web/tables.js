// The figures of each policy, and of each user.
import { element } from "./dom.js";
import { count, duration, figure, label, percent } from "./format.js";

const waitMeasures = [
  { title: "mean wait", of: (f) => f.mean_wait_s, show: duration, isCost: true },
  { title: "median wait", of: (f) => f.median_wait_s, show: duration },
  { title: "p99 wait", of: (f) => f.p99_wait_s, show: duration, isCost: true },
  { title: "slowdown", of: (f) => f.mean_bounded_slowdown, show: figure },
  { title: "finished", of: (f) => f.finish_s, show: duration },
];
const policyMeasures = [
  ...waitMeasures,
  { title: "utilization", of: (f) => f.utilization, show: percent },
  { title: "fairness", of: (f) => f.fairness, show: (index) => index.toFixed(3) },
];
const service = {
  title: "service/entitlement",
  of: (f) => (f.entitlement_s > 0 ? f.service_s / f.entitlement_s : -1),
  show: (ratio) => (ratio < 0 ? "-" : ratio.toFixed(2)),
};

/** With the change from the first policy, where lower is plainly better. */
function cell(measure, figures, first) {
  const [value, before] = [measure.of(figures), measure.of(first)];
  const made = element("td", {}, measure.show(value));
  const ratio = value / before;
  if (!measure.isCost || !Number.isFinite(ratio) || Math.abs(ratio - 1) < 0.005) return made;
  const points = Math.min(Math.round(100 * Math.abs(ratio - 1)), ratio > 0 && ratio < 1 ? 99 : Infinity);
  const change = ratio >= 10 ? `×${count(ratio)}` : `${ratio > 1 ? "+" : "−"}${points}%`;
  made.append(" ", element("small", { className: ratio > 1 ? "worse" : "better" }, change));
  return made;
}

export const row = (...cells) => element("tr", {}, ...cells);
export const heading = (text, properties = {}) => element("th", properties, text);
export const table = (head, body) =>
  element("table", {}, element("thead", {}, ...head), element("tbody", {}, ...body));

export function policyTable(policies) {
  const head = row(heading("policy"), ...policyMeasures.map(({ title }) => heading(title)));
  const body = policies.map((policy) =>
    row(heading(label(policy.name)), ...policyMeasures.map((measure) => cell(measure, policy, policies[0]))),
  );
  return table([head], body);
}

/** Sorted by any column and filtered by name, with only the first rows drawn. */
export class UserTable {
  static most = 100;
  #columns;
  #sort = null;

  constructor({ users, policies }, choose) {
    const [first] = policies;
    const name = (user) =>
      choose
        ? element("button", { onclick: () => choose(user), title: users[user] }, label(users[user]))
        : label(users[user]);
    const measures = policies.length === 1 ? waitMeasures : waitMeasures.filter(({ isCost }) => isCost);
    this.users = users;
    this.groups =
      policies.length === 1 ? [] : [...measures, service].map(({ title }) => [title, policies.length]);
    this.#columns = [
      { title: "user", of: (user) => users[user], cell: (user) => element("td", {}, name(user)) },
      {
        title: "jobs",
        of: (user) => first.users[user].jobs,
        cell: (user) => element("td", {}, count(first.users[user].jobs)),
      },
      ...[...measures, service].flatMap((measure) =>
        policies.map((policy) => ({
          title: policies.length === 1 ? measure.title : label(policy.name),
          of: (user) => measure.of(policy.users[user]),
          cell: (user) => cell(measure, policy.users[user], first.users[user]),
        })),
      ),
    ];
  }

  /** Returns how many users match. */
  draw(container, filter, chosen) {
    const matches = [...this.users.keys()].filter((user) =>
      this.users[user].toLowerCase().includes(filter.toLowerCase()),
    );
    if (this.#sort) {
      const { column, sign } = this.#sort;
      const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
      matches.sort((a, b) => sign * order(column.of(a), column.of(b)));
    }
    const headings = this.#columns.map((column, index) => {
      const sign = this.#sort?.column === column ? this.#sort.sign : 0;
      const onclick = () => {
        this.#sort = { column, sign: -sign || (index === 0 ? 1 : -1) };
        this.draw(container, filter, chosen);
        container.querySelector("th[aria-sort] button").focus();
      };
      return heading(
        element("button", { onclick }, column.title),
        sign ? { ariaSort: sign > 0 ? "ascending" : "descending" } : {},
      );
    });
    const groups = this.groups.map(([title, colSpan]) => heading(title, { colSpan }));
    const body = matches
      .slice(0, UserTable.most)
      .map((user) =>
        element(
          "tr",
          { className: user === chosen ? "chosen" : "" },
          ...this.#columns.map((column) => column.cell(user)),
        ),
      );
    const head = groups.length > 0 ? [row(element("td", { colSpan: 2 }), ...groups)] : [];
    container.replaceChildren(table([...head, row(...headings)], body));
    return matches.length;
  }
}
