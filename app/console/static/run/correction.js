// Correcting a result, with an editor that fits each field's type.

import { get, runPath, send } from "../lib/api.js";
import { ask, codeBox } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { asText, isRecord, parseTyped, pretty } from "../lib/json.js";
import { field, select, toast } from "../lib/widgets.js";
import { columnsOf, fieldsOf, valuesOf, WHOLE } from "./values.js";

/** A control, the reading of its text, and a hint. */
function editorFor({ name, type = "string", choices, fields }, value) {
  const text = value == null ? "" : asText(value);
  const asJson = (typed) => parseTyped(typed, name);
  const options = type === "boolean" ? [true, false] : type !== "list" && Array.isArray(choices) && choices;
  if (options) {
    const pairs = options.map((option) => [JSON.stringify(option), String(option)]);
    return [select({}, [["", "Not found"], ...pairs], JSON.stringify(value)), asJson];
  }
  if (type === "date") return [h("input", { type: "date", value: text }), String];
  if (type === "string") return [h("textarea", { rows: text.length > 150 ? 8 : 2 }, text), String];
  if (type === "integer" || type === "number")
    return [h("input", { value: text }), asJson, "A number, such as 1250.5."];
  const lines = value ?? [];
  if (type === "list" && !fields && lines.every((line) => typeof line === "string" && !line.includes("\n"))) {
    const read = (typed) => typed.split("\n").filter((line) => line.trim());
    return [h("textarea", { rows: Math.min(lines.length + 2, 10) }, lines.join("\n")), read, "One on each line."];
  }
  return [codeBox(null, value == null ? "" : pretty(value)), asJson, "As JSON."];
}

function editor(spec, value, focused) {
  const [control, read, hint] = editorFor(spec, value);
  const initial = control.value;
  control.autofocus = focused;
  return {
    element: field(spec.name, control, hint),
    change: () => (control.value === initial ? [] : [[spec.name, control.value.trim() ? read(control.value) : null]]),
  };
}

export function correct(run, item, chosen, view) {
  const [path, place] = [`${runPath(run.thread_id)}/items`, { step: item.step, key: item.key }];
  const [declared, values] = [fieldsOf(run, item.step), valuesOf(item)];
  const hasFields = declared || isRecord(item.output);
  const names = hasFields ? columnsOf([item], declared) : [WHOLE];
  const specOf = (name) => declared?.find((spec) => spec.name === name) ?? { name, type: typeof values.get(name) };
  const editors = names.map((name) => editor(specOf(name), values.get(name), name === chosen));

  async function submit() {
    const changes = Object.fromEntries(editors.flatMap((each) => each.change()));
    if (!Object.keys(changes).length) throw new Error("Nothing has been changed.");
    const [latest] = (await get(path, place)).data; // someone else may have corrected another field meanwhile
    const blank = Object.fromEntries(names.map((name) => [name, null]));
    await send("PATCH", path, {
      ...place,
      output: hasFields ? { ...blank, ...latest?.output, ...changes } : changes[WHOLE],
    });
    toast(`${item.key} is corrected.`);
    view.refresh();
  }

  ask({
    title: `Correct ${item.key}`,
    about: "What depends on this result runs again. An empty field means not found.",
    body: editors.map((each) => each.element),
    action: "Save correction",
    submit,
  });
}
