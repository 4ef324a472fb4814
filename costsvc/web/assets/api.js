/** @typedef {Record<string, string | string[] | null | undefined>} Query A list repeats the name, and null leaves it out. */

/** @param {Query} query */
export const encode = (query) =>
  new URLSearchParams(Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]))).toString().replaceAll("%3A", ":");

/**
 * The address is relative to the page, which may sit behind a path prefix.
 * It leaves out any password in the page's own address, since fetch refuses one.
 * @param {string} route @param {Query} query
 */
export function address(route, query = {}) {
  const url = new URL(`api/v1/${route}`, location.origin + location.pathname);
  url.search = encode(query);
  return url.href;
}

/** @param {string} url @param {RequestInit} options */
async function call(url, options) {
  const response = await fetch(url, { ...options, cache: "no-store" }).catch(() => {
    throw new Error("gputoll does not answer. Is it still running?");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) throw new Error(body?.error ?? `the answer, with status ${response.status}, is not gputoll’s`);
  return body;
}

let leaving = new AbortController();

/** Cancels every question of the view that is being left. */
export function cancelQuestions() {
  leaving.abort();
  leaving = new AbortController();
}

/** @param {string} route @param {Query} query @param {AbortSignal | null} signal null for a question that outlives the view */
export const get = (route, query = {}, signal = leaving.signal) => call(address(route, query), { signal });

/** @param {string} route @param {Query} query @param {object} [body] */
export const post = (route, query, body) =>
  call(address(route, query), { method: "POST", ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }) });

/** @typedef {{name?: string, verified: boolean, role: string, scoped: boolean, teams?: string[], organizations?: string[]}} Caller */

/** The service enforces every right, so where it does not say, the page is that of a reader. @type {Promise<Caller>} */
export const caller = get("me", {}, null).catch(() => ({ verified: false, role: "read", scoped: false }));
