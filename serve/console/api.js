// The service's routes, with this browser's session.

const SESSION = "tuppence-session";
const TIMEOUT_MS = 30_000;

export class SignedOut extends Error {}
/** The service answered, and did nothing. */
export class Refused extends Error {}
/** The service failed, or did not answer, so what it did is not known. */
export class Unanswered extends Error {}
export class Silent extends Unanswered {}

export const isSignedIn = () => SESSION in localStorage;
export const signOut = () => localStorage.removeItem(SESSION);

export async function signIn(ticket) {
  localStorage[SESSION] = (await post("console/sessions", { secret: ticket })).secret;
}

/** path`tasks/${id}`, with each value escaped. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
export const given = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");

export const get = (route, query = {}) => send(`${route}?${new URLSearchParams(given(query))}`, {}, json);
export const getFile = (route) => send(route, {}, (response) => response.blob());

export function post(route, body = {}, { method = "POST", headers = {} } = {}) {
  return send(route, { method, body: JSON.stringify(Object.fromEntries(given(body))), headers }, json);
}

export const patch = (route, body) => post(route, body, { method: "PATCH" });
export const remove = (route) => post(route, {}, { method: "DELETE" });

// An id of over 15 digits must be approved as it is, and not as a float would round it.
const keepDigits = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? JSON.rawJSON(context.source) : value;
const json = async (response) => (response.status === 204 ? {} : JSON.parse(await response.text(), keepDigits));

async function send(route, options, read) {
  const headers = { ...options.headers, "Content-Type": "application/json", Authorization: `Bearer ${localStorage[SESSION]}` };
  let response, message;
  try {
    response = await fetch(`/v1/${route}`, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) return await read(response);
    ({ message } = (await response.json()).error);
  } catch {
    throw new Silent("The service is not answering.");
  }
  if (response.status >= 500) throw new Unanswered(`The service failed: ${message}.`);
  throw new (response.status === 401 ? SignedOut : Refused)(message);
}
