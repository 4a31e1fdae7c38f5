// Numbers as people read them.

export const count = (number) => Math.round(number).toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Three figures, or all of a larger whole number. */
export const figure = (number) => (number >= 100 ? count(number) : String(Number(number.toPrecision(3))));

export const percent = (fraction) => `${figure(100 * fraction)}%`;

const timeUnits = [
  [86400, "d"],
  [3600, "h"],
  [60, "m"],
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "µs"],
];

export function duration(seconds) {
  const [size, unit] = timeUnits.find(([each]) => seconds >= each * 0.9995) ?? [];
  return unit ? figure(seconds / size) + unit : "0";
}

/** Lines from a job. Colour codes go, and what could turn or hide text is shown as a mark. */
export const plain = (text) =>
  text
    .replace(/\p{Cc}(?<!\s)\[[0-9;]*[mK]/gu, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");

/** The name of a user or a policy, on one line, with nothing in it that could turn the text around it. */
export function label(name, most = 40) {
  const characters = [...name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd")];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}
