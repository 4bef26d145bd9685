// Fields for values of any shape. An editor is an `element`, and a `read()` that gives what it now holds.
// What was not touched is given back exactly as it came, whatever a text box would have made of it.

import { codeBox } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { words } from "./format.js";
import { isRecord, parseRecord, parseTyped, pretty } from "./json.js";
import { button, checkbox, field, select } from "./widgets.js";

export function editor(label, control, value, read, hint) {
  const initial = control.value;
  return {
    element: field(label, control, hint),
    read: () => (control.value === initial ? value : read(control.value)),
  };
}

function textBox(text, props) {
  const rows = text.split("\n").reduce((sum, line) => sum + Math.ceil((line.length + 1) / 70), 0);
  return h("textarea", { rows: Math.min(rows, 14), ...props }, text);
}

export const textEditor = (label, value, { hint, ...props } = {}) =>
  editor(label, textBox(value ?? "", props), value, String, hint);

export const isLines = (value) =>
  Array.isArray(value) && value.every((line) => typeof line === "string" && !line.includes("\n"));

export function linesEditor(label, value, hint = "One on each line.") {
  const read = (typed) => typed.split("\n").flatMap((line) => line.trim() || []);
  return editor(label, textBox([value ?? []].flat().join("\n")), value, read, hint);
}

export function numberEditor(label, value) {
  const pattern = "\\s*-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?\\s*";
  const hint = "A number, such as 1250.5.";
  const control = h("input", { value: value == null ? "" : JSON.stringify(value), pattern, title: hint });
  return editor(label, control, value, (typed) => (typed.trim() ? parseTyped(typed, label) : null), hint);
}

/** `options` are pairs of a value and its label. */
export function choiceEditor(label, value, options) {
  const pairs = options.map(([option, text]) => [JSON.stringify(option), text]);
  return editor(label, select({}, pairs, JSON.stringify(value ?? null)), value, JSON.parse);
}

export function flagEditor(label, value) {
  const element = checkbox(label, { checked: value });
  return { element, read: () => (element.control.checked === Boolean(value) ? value : element.control.checked) };
}

export function jsonEditor(label, value) {
  const read = (typed) => (typed.trim() ? parseTyped(typed, label) : null);
  return editor(label, codeBox(null, value == null ? "" : pretty(value)), value, read, "As JSON.");
}

/** `editors` replace their entries of `value`. With `dropEmpty`, one that is left empty removes its entry. */
export function recordEditor(value, editors, { dropEmpty } = {}) {
  const isEmpty = (each) => each === undefined || (dropEmpty && (each === null || each.length === 0));
  function read() {
    const entries = new Map(Object.entries(value));
    for (const [name, each] of Object.entries(editors)) {
      const now = each.read();
      if (now !== value[name] && isEmpty(now)) entries.delete(name);
      else if (now !== undefined) entries.set(name, now);
    }
    return Object.fromEntries(entries);
  }
  const elements = Object.values(editors).map((each) => each.element);
  return { element: h("div.stack", elements), read };
}

export const grouped = (label, { element, read }) => ({ element: h("fieldset", h("legend", label), element), read });

/** Entries can be removed, and with `blank` added. */
export function listEditor(noun, values, editorFor, blank) {
  const editors = new Set();
  const entries = h("div.stack");
  function add(value) {
    const entry = editorFor(value);
    const remove = () => editors.delete(entry) && element.remove();
    const element = h("div.entry", entry.element, button(`Remove this ${noun}`, remove, { kind: "quiet" }));
    editors.add(entry);
    entries.append(element);
    return element;
  }
  values.forEach(add);
  const addBlank = () => add(blank).querySelector("input, textarea, select").focus();
  return {
    element: h("div.stack", entries, blank && h("div.row", button(`Add ${noun}`, addBlank))),
    read: () => [...editors].map((each) => each.read()),
  };
}

/** The editor that fits the value as it is. */
export function valueEditor(label, value) {
  if (typeof value === "string") return textEditor(label, value);
  if (typeof value === "boolean") return flagEditor(label, value);
  if (typeof value === "number" || JSON.isRawJSON?.(value)) return numberEditor(label, value);
  if (isLines(value) && value.length) return linesEditor(label, value);
  if (isRecord(value) && Object.keys(value).length) return grouped(label, entriesEditor(value));
  return jsonEditor(label, value);
}

export function entriesEditor(value, labelOf = String) {
  const editors = Object.entries(value).map(([name, each]) => [name, valueEditor(labelOf(name), each)]);
  return recordEditor(value, Object.fromEntries(editors));
}

/** The fields of `editorFor`, with a switch to the whole value as JSON for what they leave out. */
export function switchable(noun, value, editorFor) {
  const element = h("div.stack");
  let current;
  function show(asJson, now) {
    const box = asJson && codeBox(null, pretty(now));
    current = asJson ? editor(words(noun), box, now, (typed) => parseRecord(typed, `The ${noun}`)) : editorFor(now);
    const other = () => show(!asJson, current.read());
    patch(element);
    patch(
      element,
      current.element,
      h("div.row", button(`Edit as ${asJson ? "fields" : "JSON"}`, other, { kind: "quiet" })),
    );
  }
  show(false, value);
  return { element, read: () => current.read() };
}
