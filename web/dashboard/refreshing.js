// Keeps parts of the page up to date, and says so when it cannot.
import { serverTimeSpent } from "./api.js";
import { redraw } from "./widgets.js";

const longestRest = 15_000;
const patience = 4000;
const troubles = new Map();

/** A dialog hides the page, so each has its own place for the warning. */
function showTrouble(source, text) {
  troubles.set(source, text);
  const all = [...troubles.values()].filter(Boolean);
  const gravest = all.find((each) => each.startsWith("This may be out of date")) ?? all[0];
  for (const place of document.querySelectorAll(".trouble")) redraw(place, ...(gravest ? [gravest] : []));
}

/**
 * Calls `refresh`, which returns what is wrong, if anything, again and again while the page is in view. If the queue is
 * large it rests up to ten times as long as the server worked, so that being watched does not slow the queue.
 */
export async function keepFresh(refresh, leastRest, isThrifty) {
  for (;;) {
    const woken = new AbortController();
    const stale = new Promise((resolve) => addEventListener("stale", resolve, { signal: woken.signal }));
    const before = serverTimeSpent();
    const slow = setTimeout(
      () => showTrouble(refresh, "This may be out of date: the server is not answering, or is slow."),
      patience,
    );
    showTrouble(refresh, await refresh());
    clearTimeout(slow);
    const rest = Math.min(
      Math.max(leastRest, isThrifty ? 10 * (serverTimeSpent() - before) : 0),
      longestRest,
    );
    await Promise.race(
      document.hidden ? [stale] : [stale, new Promise((resolve) => setTimeout(resolve, rest))],
    );
    woken.abort();
  }
}
