// Building the page. Strings become text nodes, never markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const byId = (id) => document.getElementById(id);

export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

export function swatch(colour) {
  const key = element("span", { className: "key" });
  key.style.background = colour;
  return key;
}
