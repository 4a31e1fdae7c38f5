// Asking the server. The secret goes in a header and never in a cookie, so no other site can spend it.

const secretKey = `fairfeed ${location.pathname}`;
const internalRoutes = new Set(["activity", "session", "tree", "what-if"]);

export const viewer = { name: "", isAdmin: false };

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function send(method, path, input = {}, secret = localStorage.getItem(secretKey)) {
  const given = Object.entries(input).filter(([, value]) => value !== "" && value !== null);
  const route = `${internalRoutes.has(path) ? "internal" : "v1"}/${path}`;
  const inQuery = method === "GET";
  const response = await fetch(
    inQuery ? `${route}?${String(new URLSearchParams(given)).replaceAll("+", "%20")}` : route,
    {
      method,
      headers: { Authorization: `Bearer ${secret}` },
      body: inQuery ? undefined : JSON.stringify(input),
      signal: AbortSignal.timeout(60_000),
    },
  ).catch(() => {
    throw new Refusal(
      0,
      "the server does not answer. If it was restarted, `fairfeed dashboard` has its address",
    );
  });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, message ?? `the server answered ${response.status}`);
}

export const ask = async (...request) => (await send(...request)).json();

export const isSignedOut = (error) => error.status === 401;

/** With the link's secret, if the address has one, and else with the last session. False if neither is good. */
export async function signIn() {
  const unlessSignedOut = (error) => (isSignedOut(error) ? null : Promise.reject(error));
  const code = location.hash.match(/^#sign-in=(\w+)$/)?.[1];
  if (code) {
    const session = await ask("POST", "session", {}, code).catch(unlessSignedOut);
    if (session) localStorage.setItem(secretKey, session.token);
    history.replaceState(null, "", "#overview");
  }
  const caller = localStorage.getItem(secretKey) && (await ask("GET", "session").catch(unlessSignedOut));
  if (caller) Object.assign(viewer, { name: caller.name, isAdmin: caller.role === "admin" });
  return Boolean(caller);
}

export async function signOut() {
  try {
    await ask("DELETE", "session");
  } finally {
    localStorage.removeItem(secretKey);
    location.reload();
  }
}
