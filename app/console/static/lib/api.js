// The HTTP API. The key travels in a header only, so downloads and events are fetched like everything else.

import { h } from "./dom.js";
import { parse } from "./json.js";
import { session } from "./session.js";

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const runPath = (threadId) => `v1/runs/${encodeURIComponent(threadId)}`;

/** Without the entries that are unset. */
export const given = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value != null && value !== ""));

async function request(path, { method, query = {}, body, signal, key = session.key } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const pairs = Object.entries(given(query)).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const response = await fetch(`${path}?${new URLSearchParams(pairs)}`, {
    method,
    signal,
    headers: given({ "x-api-key": key, "content-type": isJson ? "application/json" : null }),
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({})); // a proxy's error page is not JSON
  throw new ApiError(response.status, problem.detail ?? `The server answered with status ${response.status}.`);
}

const decoded = async (response) => (response.status === 204 ? null : parse(await response.text()));

export const get = (path, query) => request(path, { query }).then(decoded);
export const send = (method, path, body) => request(path, { method, body }).then(decoded);
export const whoHolds = (key) => request("v1/me", { key }).then(decoded);

/** The pages of a list, joined, until there are `most` rows. */
export async function getAll(path, query, most) {
  const rows = [];
  let after;
  do {
    const page = await get(path, { ...query, after, limit: Math.min(1000, most - rows.length) });
    rows.push(...page.data);
    after = page.next;
  } while (after && rows.length < most);
  return rows;
}

export function upload(name, file) {
  const body = new FormData();
  body.append("name", name);
  body.append("file", file, name);
  return send("POST", "v1/files", body);
}

export const getBlob = async (path, query) => (await request(path, { query })).blob();

export const download = (threadId, name) =>
  save(`${runPath(threadId)}/artifacts/${encodeURIComponent(name)}`, {}, name.split("/").at(-1));

export async function save(path, query, fileName) {
  // A blob has this page's origin, so it must not keep a type that a browser would run.
  const href = URL.createObjectURL(new Blob([await getBlob(path, query)], { type: "application/octet-stream" }));
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The run's events in batches, until it ends. */
export async function* events(threadId, after, signal) {
  const response = await request(`${runPath(threadId)}/events`, { query: { after }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    yield lines.filter((line) => line.startsWith("data:")).map((line) => parse(line.slice("data:".length)));
  }
}
