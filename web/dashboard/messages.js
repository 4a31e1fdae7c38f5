// What the page says of a change that the viewer asked for. A message goes when it is no longer true.
import { refreshSoon } from "./widgets.js";

const messages = new Map();

export function forgetMessage(place) {
  messages.delete(place);
  place.textContent = "";
}

/**
 * Runs `change`, and puts what it returns, or why it was refused, in `place`. What it returns stays for as long as
 * `holds` is true of the data that is later reviewed.
 */
export async function attempt(place, change, holds = () => true) {
  try {
    place.textContent = await change();
    place.classList.remove("worse");
    messages.set(place, { holds });
  } catch (error) {
    place.textContent = error.message;
    place.classList.add("worse");
    // That the server is away is untrue as soon as it gives any data.
    messages.set(place, { holds: () => error.status !== 0 && error.status !== 503 });
  }
  refreshSoon();
}

/** Call this before asking for data, and then its result with the data. Older data cannot judge a newer message. */
export function reviewerOf(place) {
  const message = messages.get(place);
  return (data) => message && message === messages.get(place) && !message.holds(data) && forgetMessage(place);
}
