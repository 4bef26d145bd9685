// The small parts that every page is made of.

import { h } from "./dom.js";
import { count, fromNow, words } from "./format.js";
import { icon } from "./icons.js";
import { pretty } from "./json.js";

const TOAST_MS = 6000;
const TONES = {
  good: ["succeeded", "done", "approve", "edit", "answer", "added", "proven"],
  busy: ["running", "begun", "redo", "changed", "corrected", "confirmed"],
  warn: ["waiting", "paused", "partial", "expired", "pausing", "given_up", "inferred"],
  bad: ["failed", "not_done", "reject", "removed", "unproven"],
};
const FINISHED = ["succeeded", "failed", "skipped", "rejected"];

export const tone = (status) => Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "plain";
export const badge = (status, label = words(status)) => h("span.badge", { "data-tone": tone(status) }, label);
export const json = (value) => h("pre.json", { tabindex: 0 }, pretty(value));
export const folded = (summary, ...body) => h("details", h("summary", summary), body);
export const card = (title, ...body) => h("section.card", { key: title }, h("h2", title), body);
export const time = (at) => h("time", { datetime: at, title: new Date(at).toLocaleString() }, fromNow(at));
export const meta = (...facts) =>
  h(
    "p.meta",
    facts.filter(Boolean).map((fact) => h("span", fact)),
  );

export const heading = (title, about, ...tools) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", about)), h("div.row", tools));

export const empty = (picture, title, text, ...more) =>
  h("div.empty", icon(picture), h("h2", title), h("p", text), more);

export const notice = (tone, text, ...more) =>
  h("div.notice", { "data-tone": tone, role: tone === "bad" && "alert" }, icon("alert"), h("p", text), more);

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const checkbox = (label, props) => h("label.check", h("input", { type: "checkbox", ...props }), label);

/** `options` are pairs of value and label. */
export const select = (props, options, chosen) =>
  h(
    "select",
    props,
    options.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)),
  );

/** Searches on Enter, and when it is cleared. */
export function searchBox(label, value, search) {
  function onsubmit(event) {
    event.preventDefault();
    search(event.target.elements.q.value.trim());
  }
  const oninput = (event) => void (value && !event.target.value && search(""));
  const props = { name: "q", type: "search", value, maxlength: 200, placeholder: label, "aria-label": label, oninput };
  return h("form", { role: "search", onsubmit }, h("input", props));
}

/** Pairs of a name and what to show for it. One with nothing to show is left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, shown]) => shown && [h("dt", name), h("dd", shown)]),
  );

export const bullets = (lines) =>
  h(
    "ul.bullets",
    lines.map((line) => h("li", line)),
  );

export function plainTable(headings, rows, label) {
  const head = headings.map((name) => h("th", { scope: "col" }, name));
  return h("div.scroller", h("table.plain", { "aria-label": label }, h("thead", h("tr", head)), h("tbody", rows)));
}

/** `links` are triples of label, address and whether it is the current one. */
export const tabs = (name, links) =>
  h(
    "nav.tabs",
    { "aria-label": name },
    links.map(([label, href, current]) => h("a", { href, "aria-current": current && "page" }, label)),
  );

export function toast(text, tone = "plain") {
  const shown = h("p.toast", { "data-tone": tone, popover: "manual" }, text);
  document.querySelector(".toasts").replaceChildren(shown);
  shown.showPopover(); // above any dialog
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** Runs `work` unless the element is still busy with the last time. Unlike `disabled`, this keeps the focus. */
export async function whileBusy(element, work, onError) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work(element);
  } catch (error) {
    onError(error);
  } finally {
    element.ariaBusy = null;
  }
}

/** The second half of a double click is ignored: by then another request may have moved under the pointer. */
export function button(label, work, { kind, ...props } = {}) {
  const onclick = (event) =>
    event.detail < 2 && whileBusy(event.currentTarget, work, (error) => toast(error.message, "bad"));
  return h("button.button", { key: label, type: "button", "data-kind": kind, onclick, ...props }, label);
}

/** A button that shows its key. The page listens for the key itself. */
export const keyed = (label, key, work, props) =>
  button([label, h("kbd", { "aria-hidden": "true" }, key)], work, { key: label, "aria-keyshortcuts": key, ...props });

export const closeButton = (label, work) =>
  button(icon("close"), work, { key: "close", kind: "quiet", "aria-label": label });

export const sum = (steps, ...statuses) =>
  steps.reduce((total, step) => total + statuses.reduce((part, status) => part + step[status], 0), 0);

/** `parts` are pairs of a status and its amount. */
export function bar(label, parts, whole) {
  const width = (amount) => `${(100 * amount) / Math.max(whole, amount)}%`;
  const part = ([status, amount]) =>
    amount > 0 && h("span", { key: status, "data-tone": tone(status), style: { width: width(amount) } });
  return h("div.bar", { role: "img", "aria-label": label }, parts.map(part));
}

export function progress(step) {
  const parts = [...FINISHED, "waiting", "running"].map((status) => [status, step[status]]);
  return bar(tally(step), parts, step.total);
}

/** "55 of 60 done, 5 failed": only what succeeded is done. */
export function tally(step) {
  const others = ["failed", "rejected", "skipped"].filter((status) => step[status]);
  const done = `${count(step.succeeded)} of ${count(step.total)} done`;
  return [done, ...others.map((status) => `${count(step[status])} ${status}`)].join(", ");
}
