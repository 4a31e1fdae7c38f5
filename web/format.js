// Numbers as people read them.

export const count = (number) => Math.round(number).toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Three figures, or all of a larger whole number. */
export const figure = (number) => (number >= 100 ? count(number) : String(Number(number.toPrecision(3))));

export const percent = (fraction) => `${figure(100 * fraction)}%`;

/** As `toFixed`, but an exact half goes to the even digit, as it does in the terminal. */
export function fixed(number, digits) {
  const scaled = number * 10 ** digits;
  const isHalf = Number.isInteger(number * 2 ** (digits + 1)) && scaled % 2 === 0.5;
  return (isHalf ? Math.floor(scaled) / 10 ** digits : number).toFixed(digits);
}

const twoDigits = (number) => String(Math.floor(number)).padStart(2, "0");

/** As the terminal writes it: see `format_duration` in src/text/numbers.cpp. */
export function duration(exact) {
  const seconds = Math.round(exact * 1e6) / 1e6;
  const whole = Math.round(seconds);
  if (seconds < 1e-4) return seconds <= 0 ? "0" : `${Math.round(seconds * 1e6)}us`;
  if (seconds < 0.9995) return `${fixed(seconds * 1000, seconds < 0.00995 ? 1 : 0)}ms`;
  if (seconds < 59.95) return `${fixed(seconds, 1)}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${twoDigits(whole % 60)}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h${twoDigits((whole / 60) % 60)}m`;
  return `${Math.floor(whole / 86400)}d${twoDigits((whole / 3600) % 24)}h`;
}

const rateUnits = Object.entries({ s: 1, m: 60, h: 3600, d: 86400 });

/** Jobs a second, in the unit that suits the lowest of those `beside` it, so that they all share one. */
export function rate(perSecond, beside = []) {
  const lowest = Math.min(perSecond, ...beside.filter((each) => each > 0));
  if (perSecond === 0) return "-";
  const [unit, seconds] = rateUnits.find(([, each]) => lowest * each >= 1) ?? rateUnits.at(-1);
  const scaled = perSecond * seconds;
  return `${scaled >= 99.95 ? count(scaled) : fixed(scaled, scaled < 1 ? 2 : 1)}/${unit}`;
}

/** Lines of text. Colour codes go, and what could turn or hide text is shown as a mark. */
export const plain = (text) =>
  text
    .replace(/\p{Cc}(?<!\s)\[[0-9;]*[mK]/gu, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");

/** Text on one line, with nothing in it that could turn the text around it. */
export function label(name, most = 40) {
  const characters = [...name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd")];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}

/** A name, without its middle if it is long, since names often differ only in their ends. */
export function shortName(name, most = 40) {
  const characters = [...label(name, Infinity)];
  if (characters.length <= most) return characters.join("");
  const start = Math.floor((most - 1) / 2);
  return `${characters.slice(0, start).join("")}…${characters.slice(start + 1 - most).join("")}`;
}

/** Short forms of different names. Those that would look alike are shown from where they first differ. */
export function shortNames(names, most = 40) {
  const shown = names.map((name) => shortName(name, most));
  const alike = new Map();
  shown.forEach((short, index) => alike.get(short)?.push(index) ?? alike.set(short, [index]));
  for (const group of [...alike.values()].filter(({ length }) => length > 1)) {
    const wholes = group.map((index) => [...names[index]]);
    const shared = wholes[0].findIndex((each, at) => wholes.some((other) => other[at] !== each));
    const from = Math.max((shared < 0 ? wholes[0].length : shared) - 3, 0);
    const parts = wholes.map((whole) => label((from > 0 ? "…" : "") + whole.slice(from).join(""), most));
    const areDistinct = new Set(parts).size === parts.length;
    group.forEach((index, at) => (shown[index] = areDistinct ? parts[at] : `${shown[index]} #${at + 1}`));
  }
  return shown;
}
