// Parts of a page that is redrawn every few seconds, under the pointer and the keyboard.
import { element } from "../dom.js";

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.name !== fresh.name) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patchChildren(old, [...fresh.childNodes]);
}

function patchChildren(parent, children) {
  const before = [...parent.childNodes];
  children.forEach((child, index) => (before[index] ? patch(before[index], child) : parent.append(child)));
  for (const surplus of before.slice(children.length)) surplus.remove();
}

/** Changes only what differs, so that a selection stays. The focus follows a button's name. */
export function redraw(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.name;
  patchChildren(container, [...element("div", {}, ...children).childNodes]);
  if (!focused || container.contains(document.activeElement)) return;
  const buttons = [...container.querySelectorAll("button")];
  (buttons.find(({ name }) => name === focused) ?? buttons[0] ?? container).focus();
}

export const button = (name, text, onclick, more = {}) =>
  element("button", { type: "button", name, onclick, ...more }, text);

/** A button that changes something. It may be another by the second click of a double click, which is ignored. */
export const action = (name, text, act, more) =>
  button(name, text, (event) => event.detail > 1 || act(), more);

export const link = (name, text, onclick) => button(name, text, onclick, { className: "link" });

export const quiet = (...parts) => element("span", { className: "quiet" }, ...parts);

export const paragraph = (...parts) => element("p", {}, ...parts);

export const td = (content, className = "") => element("td", { className }, ...[content].flat());

/** Those that have a value, of `{name: value}`. */
export function facts(all) {
  const known = Object.entries(all).filter(([, value]) => value);
  return element(
    "dl",
    {},
    ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

export const refreshSoon = () => dispatchEvent(new Event("stale"));

export function openDialog(dialog) {
  dialog.querySelector(".said").textContent = "";
  dialog.querySelector(".close").onclick = () => dialog.close();
  if (!dialog.open) dialog.showModal();
  refreshSoon();
}
