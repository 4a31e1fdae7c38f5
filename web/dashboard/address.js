// The address names the view, its filters and the open job, as in `#jobs?state=failed&job=12`.

export function readAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, query: new URLSearchParams(query) };
}

export const addressOf = (view, query) => `#${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");

/** An empty value leaves the address. After a new step, the browser's Back button undoes the change. */
export function amendAddress(values, isNewStep = false) {
  const { view, query } = readAddress();
  for (const [key, value] of Object.entries(values)) value ? query.set(key, value) : query.delete(key);
  history[isNewStep ? "pushState" : "replaceState"](null, "", addressOf(view || "overview", query));
}
