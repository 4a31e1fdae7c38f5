// Asking the server. The secret goes in a header and never in a cookie, so no other site can spend it.

const secretKey = `fairfeed ${location.pathname}`;
const internalRoutes = new Set(["activity", "failures", "session", "shares", "tree", "what-if"]);

export const viewer = { name: "", isAdmin: false };

// A tab keeps the session that it began with. A new tab takes that of the latest link.
let sessionSecret = sessionStorage.getItem(secretKey) ?? localStorage.getItem(secretKey);
let latestDelays = [];
let serverTime = 0;

/** Returns the milliseconds that all requests have taken, less the network's delay, which the quickest of late shows. */
export const serverTimeSpent = () => serverTime;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function send(method, path, input = {}, secret = sessionSecret) {
  const given = Object.entries(input).filter(([, value]) => value !== "" && value !== null);
  const route = `${internalRoutes.has(path) ? "internal" : "v1"}/${path}`;
  const inQuery = method === "GET" || method === "DELETE";
  const began = performance.now();
  const response = await fetch(
    inQuery ? `${route}?${String(new URLSearchParams(given)).replaceAll("+", "%20")}` : route,
    {
      method,
      headers: { Authorization: `Bearer ${secret}` },
      body: inQuery ? undefined : JSON.stringify(input),
      signal: AbortSignal.timeout(method === "GET" && path !== "usage" ? 15_000 : 60_000),
    },
  ).catch(() => {
    throw new Refusal(
      0,
      "the server does not answer. If it was restarted, `fairfeed dashboard` has its address",
    );
  });
  const took = performance.now() - began;
  latestDelays = [...latestDelays.slice(-5), took];
  serverTime += took - Math.min(...latestDelays);
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, message ?? `the server answered ${response.status}`);
}

export const ask = async (...request) => (await send(...request)).json();

export const isSignedOut = (error) => error.status === 401;

/** For `catch`: a refusal with one of these statuses gives null. */
export const nullIf =
  (...statuses) =>
  (error) =>
    statuses.includes(error.status) ? null : Promise.reject(error);

export const linkCode = () => location.hash.match(/^#sign-in=(\w+)$/)?.[1];

/** Exchanges the secret of the link in the address for a session, and goes to `then`. Returns false if the link is no longer good. */
export async function useLink(then) {
  const session = await ask("POST", "session", {}, linkCode()).catch(nullIf(401));
  history.replaceState(null, "", then);
  if (!session) return false;
  sessionSecret = session.token;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(secretKey, sessionSecret);
  return true;
}

/** Returns false if this tab has no good session. */
export async function signIn() {
  const caller = sessionSecret && (await ask("GET", "session").catch(nullIf(401)));
  if (!caller) {
    sessionSecret = "";
    return false;
  }
  sessionStorage.setItem(secretKey, sessionSecret);
  Object.assign(viewer, { name: caller.name, isAdmin: caller.role === "admin" });
  return true;
}

export async function signOut() {
  try {
    await ask("DELETE", "session");
  } finally {
    sessionStorage.setItem(secretKey, "");
    if (localStorage.getItem(secretKey) === sessionSecret) localStorage.removeItem(secretKey);
    location.reload();
  }
}
