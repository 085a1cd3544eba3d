// The service's routes, with this browser's session.

const SESSION = "tuppence-session";

export class SignedOut extends Error {}

export const isSignedIn = () => SESSION in localStorage;
export const signOut = () => localStorage.removeItem(SESSION);

export const endSession = () => post("console/sessions", {}, { method: "DELETE" });

export async function signIn(ticket) {
  localStorage[SESSION] = (await post("console/sessions", { secret: ticket })).secret;
}

export function get(path, query = {}) {
  return send(`${path}?${new URLSearchParams(given(query))}`, {});
}

export function post(path, body = {}, { method = "POST", headers = {} } = {}) {
  return send(path, { method, body: JSON.stringify(Object.fromEntries(given(body))), headers });
}

export const postToTask = (task, action, body) => post(`tasks/${encodeURIComponent(task.id)}/${action}`, body);

const given = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");

// An id of over 15 digits must be approved as it is, and not as a float would round it.
const keepDigits = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? JSON.rawJSON(context.source) : value;

async function send(path, options) {
  const headers = { ...options.headers, "Content-Type": "application/json", Authorization: `Bearer ${localStorage[SESSION]}` };
  const response = await fetch(`/v1/${path}`, { ...options, headers, signal: AbortSignal.timeout(30_000) }).catch(() => null);
  const body = await response?.text().then((text) => JSON.parse(text, keepDigits)).catch(() => null);
  if (!body) throw new Error("The service is not answering. If it has stopped, start it with: tuppence up");
  if (!response.ok) throw new (response.status === 401 ? SignedOut : Error)(body.error.message);
  return body;
}
