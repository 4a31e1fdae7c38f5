// The policy's tree, with each node's usage and limits. A node's children are asked for when it is opened.
import { byId } from "../dom.js";
import { count, figure, label, shortNames } from "../format.js";
import { heading, row, table } from "../tables.js";
import { ask, viewer } from "./api.js";
import { action, quiet, redraw, refreshSoon, td } from "./widgets.js";

const childrenShown = 50;
const unfolded = new Set();

function limitsOf({ held, limit, pool, pool_limit, rates }) {
  const used = (all, after) =>
    Object.entries(all).map(
      ([name, most]) => `${figure(held[name] ?? 0)} of ${figure(most)} ${label(name)}${after}`,
    );
  const paces = rates.map((rate) => `${figure(rate)} a second`);
  return [...used(limit, ""), ...used(pool_limit, ` in ${label(pool)}`), ...paces].join(", ");
}

function indented(depth, ...parts) {
  const made = td(parts);
  made.style.paddingLeft = `${8 + 18 * depth}px`;
  return made;
}

function nodeRow(node, name, mayOpen) {
  const key = JSON.stringify(node.path);
  const toggle = () => {
    if (!unfolded.delete(key)) unfolded.add(key);
    refreshSoon();
  };
  const isOpen = unfolded.has(key);
  const state = node.paused ? "paused" : node.has_waiting ? "waiting" : "";
  return row(
    indented(
      node.path.length,
      mayOpen ? action(key, `${isOpen ? "▾" : "▸"} ${name}`, toggle, { ariaExpanded: String(isOpen) }) : name,
    ),
    td(node.by ? `${node.order} ${node.is_leaf ? "" : "by "}${label(node.by)}` : node.order, "text wraps"),
    td(node.share === null ? "" : figure(node.share)),
    td(node.usage === null ? "" : figure(node.usage)),
    td(count(node.running)),
    td(state, "text"),
    td(limitsOf(node), "text wraps"),
  );
}

async function rowsBelow(parent, { children, count: all }) {
  const rows = [];
  const names = shortNames(
    children.map(({ path }) => path.at(-1) || "(none)"),
    32,
  );
  for (const [index, node] of children.entries()) {
    const mayOpen =
      !node.is_leaf && (parent.by !== "user" || viewer.isAdmin || node.path.at(-1) === viewer.name);
    rows.push(nodeRow(node, names[index], mayOpen));
    const path = JSON.stringify(node.path);
    if (mayOpen && unfolded.has(path))
      rows.push(...(await rowsBelow(node, await ask("GET", "tree", { path, limit: childrenShown }))));
  }
  const more = all - children.length;
  return more > 0 ? [...rows, row(indented(parent.path.length + 1, quiet(`and ${count(more)} more`)))] : rows;
}

export async function refreshTree() {
  const top = await ask("GET", "tree", { limit: childrenShown });
  const titles = ["node", "order", "share", "usage", "running", "state", "limits"];
  const head = row(
    ...titles.map((title, index) => heading(title, { className: index > 1 && index < 5 ? "" : "text" })),
  );
  redraw(
    byId("tree"),
    table([head], [nodeRow(top.root, "the root", false), ...(await rowsBelow(top.root, top))]),
  );
}
