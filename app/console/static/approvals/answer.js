// The fields for an answer: text, or for a question from a user's own code, the shape that it asks for.

import { h } from "../lib/dom.js";
import { choiceEditor, jsonEditor, linesEditor, numberEditor, recordEditor, textEditor } from "../lib/editors.js";
import { words } from "../lib/format.js";
import { parseTyped } from "../lib/json.js";
import { checkbox, field } from "../lib/widgets.js";

const UNSET = [null, "Choose"];

/** Without its references, and without the null of an optional value. */
function plain(schema, root) {
  const given = schema.anyOf?.filter(({ type }) => type !== "null");
  if (given?.length === 1) return { ...schema, anyOf: undefined, ...plain(given[0], root) };
  return { ...root.$defs?.[schema.$ref?.split("/").at(-1)], ...schema };
}

function schemaEditor(label, schema, root) {
  const { type, enum: choices, items, description, default: value } = plain(schema, root);
  if (choices) return choiceEditor(label, value, [UNSET, ...choices.map((each) => [each, String(each)])]);
  if (type === "boolean") return choiceEditor(label, value, [UNSET, [true, "Yes"], [false, "No"]]);
  if (type === "integer" || type === "number") return numberEditor(label, value);
  if (type === "string") return textEditor(label, value, { hint: description });
  return items?.type === "string" ? linesEditor(label, value) : jsonEditor(label, value);
}

function shapedAnswer(root) {
  const { properties, required = [] } = plain(root, root);
  const labelOf = (name) => properties[name].title ?? words(name);
  const editors = Object.keys(properties ?? {}).map((name) => [
    name,
    schemaEditor(labelOf(name), properties[name], root),
  ]);
  const { element, read } = properties
    ? recordEditor({}, Object.fromEntries(editors))
    : schemaEditor("Your answer", root, root);
  function checked() {
    const data = read();
    const missing = properties && required.find((name) => !Object.hasOwn(data, name));
    if (data == null || missing) throw new Error(`${missing ? labelOf(missing) : "Your answer"} is missing.`);
    return { data };
  }
  return { element, read: checked };
}

/** `read()` gives the decision's `answer` or its `data`. */
export function answerEditor(request) {
  if (request.schema) return shapedAnswer(request.schema);
  const text = h("textarea", { rows: 4, required: true });
  const asJson = "value" in request && checkbox('Send it as JSON, such as true or {"amount": 5}');
  return {
    element: [field("Your answer", text), asJson],
    read: () =>
      asJson && asJson.control.checked ? { data: parseTyped(text.value, "Your answer") } : { answer: text.value },
  };
}
