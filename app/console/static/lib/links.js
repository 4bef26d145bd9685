// The console's own addresses. Filters are part of them, so that any view can be shared.

import { given } from "./api.js";

export function link(parts, query = {}) {
  const search = String(new URLSearchParams(given(query)));
  return `#/${parts.join("/")}${search && `?${search}`}`;
}

export const runLink = (threadId, tab, query) => link(["runs", threadId, ...(tab ? [tab] : [])], query);

export function go(href) {
  location.hash = href;
}

export function here() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  return { parts: path.split("/"), query: Object.fromEntries(new URLSearchParams(search)) };
}

/** This view, with these entries of its query changed. */
export const changed = (changes) => link(here().parts, { ...here().query, ...changes });

/** Other filters start at the first page. */
export const filterBy = (changes) => go(changed({ ...changes, after: null, skipped: null }));
