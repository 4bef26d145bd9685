// The columns that a step gives: in words, and as fields to edit.

import { h } from "../lib/dom.js";
import {
  choiceEditor,
  editor,
  flagEditor,
  grouped,
  linesEditor,
  listEditor,
  recordEditor,
  textEditor,
} from "../lib/editors.js";

const TYPES = {
  string: "Text",
  integer: "Whole number",
  number: "Number",
  boolean: "Yes or no",
  date: "Date",
  list: "List",
};

export function columnInWords({ name, type = "string", description, choices }) {
  const among = choices && `one of ${[choices].flat().join(", ")}`;
  return `${name} (${[TYPES[type].toLowerCase(), among].filter(Boolean).join("; ")})${description ? `: ${description}` : ""}`;
}

/** Cells are known by their column's first name, so a new name alone keeps them. */
function withFirstName({ renamed_from, ...now }, old) {
  const first = old.renamed_from ?? old.name;
  return first && first !== now.name ? { ...now, renamed_from: first } : now;
}

/** One column of a list's entries. */
function partEditor(part) {
  const kinds = Object.entries(TYPES).filter(([type]) => type !== "list" || part.type === "list");
  const type = choiceEditor("Its kind", part.type ?? "string", kinds);
  const name = editor("Part", h("input", { value: part.name, required: true, maxlength: 200 }), part.name, String);
  const whole = recordEditor(part, { name, type: withoutDefault(type, part) });
  whole.element.classList.add("column-fields");
  return whole;
}

const withoutDefault = (type, column) => ({
  ...type,
  read: () => (type.read() === "string" && !column.type ? undefined : type.read()),
});

/** `proved` says whether the step asks for quotes, which a column follows unless it says otherwise. */
export function columnEditor(column, proved = false) {
  const name = h("input", { value: column.name, required: true, maxlength: 200 });
  const type = choiceEditor("Kind of value", column.type ?? "string", Object.entries(TYPES));
  const choices = linesEditor("Allowed values", column.choices, "Optional. One on each line.");
  const evidence = flagEditor("Prove each value with a quote", column.evidence ?? proved);
  const parts = grouped(
    "The parts of each entry, if it has several",
    listEditor("part", column.fields ?? [], partEditor, {}),
  );
  const showParts = () => (parts.element.hidden = parts.element.disabled = type.read() !== "list");
  type.element.addEventListener("change", showParts);
  showParts();
  function readChoices() {
    const lines = choices.read();
    if (lines === column.choices || !["integer", "number"].includes(type.read())) return lines;
    return lines.map((line) => (Number.isFinite(Number(line)) ? Number(line) : line));
  }
  const editors = {
    name: editor(
      "Name",
      name,
      column.name,
      (typed) => typed.trim(),
      column.name && "A new name alone keeps the cells.",
    ),
    type: withoutDefault(type, column),
    description: textEditor("What to ask", column.description, { rows: 2 }),
    fields: { ...parts, read: () => (type.read() === "list" ? parts.read() : null) },
    ...(typeof column.choices !== "string" && { choices: { ...choices, read: readChoices } }), // else an expression
    evidence: {
      ...evidence,
      read: () => (evidence.read() === (column.evidence ?? proved) ? column.evidence : evidence.read()),
    },
  };
  const whole = recordEditor(column, editors, { dropEmpty: true });
  whole.element.classList.add("column-fields");
  return {
    ...whole,
    read: () => (editors.name.read() === column.name ? whole.read() : withFirstName(whole.read(), column)),
  };
}
