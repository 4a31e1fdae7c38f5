// Times along a chart: dates in UTC where the trace has them, and otherwise the time since its start.
import { duration } from "./format.js";

const secondsInADay = 86400;
const secondsInAMonth = 28 * secondsInADay;

export const roundSeconds = [
  ...[1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1].flatMap((size) => [size, 2 * size, 5 * size]),
  ...[1, 60].flatMap((size) => [1, 2, 5, 10, 15, 30].map((times) => times * size)),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((days) =>
    [1, 2, 5].map((times) => times * days * secondsInADay),
  ),
];

const dateSteps = [
  ...roundSeconds.filter((step) => step >= 1e-3 && step < 20 * secondsInADay),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600].map((months) => months * 31 * secondsInADay),
];

/** As a duration, but with as many more units as tell apart times that are `step` apart. */
function elapsed(time, step) {
  const usual = [secondsInADay, 3600, 60, 1].findIndex((size) => time >= size);
  if (time === 0 || step >= ([3600, 60, 1, 0.1][usual] ?? 1e-3)) return duration(time);
  const digits = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  let left = Number(time.toFixed(digits));
  let text = "";
  for (const [unit, size] of Object.entries({ d: secondsInADay, h: 3600, m: 60 })) {
    if (text !== "" || left >= size)
      text += String(Math.floor(left / size)).padStart(text ? 2 : 1, "0") + unit;
    left %= size;
  }
  return step >= 60 ? text : `${text}${left.toFixed(digits).padStart(text ? 2 : 1, "0")}s`;
}

function dateText(seconds, step) {
  const lengths = [secondsInAMonth, secondsInADay, 60, 1, 0].findIndex((least) => step >= least);
  const text = new Date(Math.round(seconds * 1000)).toISOString().replace("T", " ");
  return text.slice(0, [7, 10, 16, 19, 23][lengths]);
}

/** Round dates from one time to another, about `step` apart. */
function dateTicks(from, to, step) {
  const months = step < secondsInAMonth ? 0 : Math.round(step / secondsInADay / 31);
  const first = new Date(from * 1000).getUTCFullYear();
  const tick = (index) =>
    months > 0 ? Date.UTC(first, index * months) / 1000 : (Math.floor(from / step) + index) * step;
  const ticks = [];
  for (let index = 0; tick(index) <= to; ++index) if (tick(index) >= from) ticks.push(tick(index));
  return ticks;
}

/** `origin` is the date of time zero, or null. Returns `moment(time, step)`, and the options of an axis. */
export function clockOf(origin) {
  if (origin === null || origin > 1e11) {
    const values = (plot, ticks, index, space, step) => ticks.map((time) => elapsed(time, step));
    return { moment: elapsed, axis: { values, space: 84 } };
  }
  const splits = (plot, index, from, to, step) =>
    dateTicks(origin + from, origin + to, step).map((date) => date - origin);
  const values = (plot, ticks, index, space, step) =>
    ticks.map((time) =>
      dateText(origin + time, step)
        .split(" ")
        .reverse()
        .join("\n"),
    );
  return {
    moment: (time, step) => dateText(origin + time, Math.min(step, 60)),
    axis: { splits, values, incrs: dateSteps, space: 84, size: 42 },
  };
}
