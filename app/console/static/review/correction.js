// The fields in which a result is corrected, each fit for its column's type.

import { given, runPath, send } from "../lib/api.js";
import { ask, panelForm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import {
  choiceEditor,
  editor,
  grouped,
  isLines,
  jsonEditor,
  linesEditor,
  listEditor,
  numberEditor,
  recordEditor,
  textEditor,
  valueEditor,
} from "../lib/editors.js";
import { field as labelled, toast } from "../lib/widgets.js";
import { cellOf, fieldOf, shownValue, specOf, titleOf } from "./cells.js";

const NOT_FOUND = [null, "Not found"];

export const rowEditor = (fields, row) =>
  recordEditor(
    row,
    Object.fromEntries(fields.map((field) => [field.name, fieldEditor(field, row[field.name] ?? null)])),
  );

export function fieldEditor({ name, type = "string", choices, fields }, value) {
  if (type === "list") {
    if (fields)
      return grouped(
        name,
        listEditor("entry", value ?? [], (row) => rowEditor(fields, row), {}),
      );
    return isLines(value ?? []) ? linesEditor(name, value) : jsonEditor(name, value);
  }
  if (type === "boolean") return choiceEditor(name, value, [NOT_FOUND, [true, "Yes"], [false, "No"]]);
  if (Array.isArray(choices))
    return choiceEditor(name, value, [NOT_FOUND, ...choices.map((each) => [each, String(each)])]);
  if (type === "integer" || type === "number") return numberEditor(name, value);
  // Without a `min`, a year that is typed as 20 is taken for the year 20.
  const day = () => h("input", { type: "date", value, min: "1000-01-01", max: "9999-12-31" });
  const text =
    type === "date" ? editor(name, day(), value, String, "Give the year in four digits.") : textEditor(name, value);
  return { ...text, read: () => (text.read()?.trim() ? text.read() : null) };
}

/** Enter saves, unless the field is one of several lines. Then it takes Ctrl or Cmd too. */
const enterSaves = ({ target, ctrlKey, metaKey, shiftKey }, isList) =>
  ctrlKey || metaKey || !(shiftKey || isList || target.value.includes("\n"));

function selectedPassage() {
  const selection = getSelection();
  const isInDocument =
    selection.rangeCount > 0 &&
    document.querySelector(".panel .document")?.contains(selection.getRangeAt(0).commonAncestorContainer);
  return isInDocument ? String(selection).replace(/\s+/g, " ").trim() : "";
}

/** Why a value is right. What is selected in the document below becomes the passage. */
function reasonFields() {
  const quote = h("input", {
    name: "quote",
    value: selectedPassage(),
    maxlength: 10_000,
    placeholder: "Select it in the document",
  });
  function onSelection() {
    if (!quote.isConnected) document.removeEventListener("selectionchange", onSelection);
    else if (selectedPassage()) quote.value = selectedPassage();
  }
  document.addEventListener("selectionchange", onSelection);
  const comment = h("input", { name: "comment", maxlength: 10_000, placeholder: "Optional" });
  return h("div.columns", labelled("Comment", comment), labelled("Passage that says so", quote));
}

/** `save(item, value, reasons)` is given the item as the person last saw it: when the form opened, or in a refusal. */
export function correctionForm(run, item, name, { save, latest, close }) {
  const start = shownValue(cellOf(item, name));
  const field = fieldOf(run, item.step, name);
  const { element, read } = field ? fieldEditor(field, start) : valueEditor(titleOf(name), start);

  async function submit({ comment, quote }) {
    try {
      await save(item, read(), given({ comment: comment.trim(), quote: quote.trim() }));
    } catch (error) {
      if (error.status !== 409) throw error;
      item = (await latest()) ?? item;
      throw new Error(`${error.message} Save again to replace that with yours.`);
    }
  }

  return panelForm({
    body: [element, reasonFields()],
    hint: "Empty means not found.",
    action: "Save correction",
    submit,
    close,
    sendsOn: (event) => enterSaves(event, field?.type === "list" || Array.isArray(start)),
  });
}

/** For an item that has failed. */
export function enterResult(run, { step, key }, after) {
  const { fields, schema, tool } = specOf(run, step) ?? { schema: {} };
  const whole = !fields && (schema || tool) ? jsonEditor("Result", null) : rowEditor(fields ?? [{ name: "text" }], {});
  ask({
    title: `Enter the result for ${key}`,
    about: "What depends on this result runs again. An empty field means not found.",
    body: whole.element,
    action: "Save result",
    async submit() {
      await send("PATCH", `${runPath(run.thread_id)}/items`, { step, key, output: whole.read(), was: { "*": null } });
      toast(`The result for ${key} is saved.`);
      after();
    },
  });
}
