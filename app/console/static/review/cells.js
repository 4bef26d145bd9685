// An item's output as named cells, each with its state and what proves it.

import { h } from "../lib/dom.js";
import { asText, isRecord } from "../lib/json.js";
import { bullets, facts } from "../lib/widgets.js";

/** An output that is no object is one cell, under this name. So is a corrected one that has no columns. */
export const WHOLE = "*";
export const DOUBTFUL = ["unproven", "inferred"];
export const REVIEWED = ["corrected", "confirmed"];
/** A label and a meaning. */
export const STATES = {
  unproven: ["Unproven", "What no quote bears out is left out of the table until someone confirms it."],
  inferred: ["Inferred", "Its quote is in the document, but only a model's reading ties the two."],
  proven: ["Proven", "The document has the quote, and the quote states this value."],
  answered: ["Answered", "The model's answer, without proof."],
  empty: ["Not found", "The model found nothing."],
  corrected: ["Corrected"],
  confirmed: ["Confirmed"],
};

const own = (record, name) => (isRecord(record) && Object.hasOwn(record, name) ? record[name] : undefined);

export const titleOf = (name) => (name === WHOLE ? "Result" : name);

export const valuesOf = ({ output }) =>
  new Map(Object.entries(isRecord(output) ? output : output == null ? {} : { [WHOLE]: output }));

export const columnsOf = (items, declared = []) => [
  ...new Set([...declared.map((field) => field.name), ...items.flatMap((item) => [...valuesOf(item).keys()])]),
];

/** The item's input as columns, without one that only repeats the key. */
export function inputOf({ key, input }) {
  const entries = Object.entries(isRecord(input) ? input : input == null ? {} : { input });
  return new Map(entries.filter(([name, value]) => !(["id", "name", "input"].includes(name) && String(value) === key)));
}

/** The plan holds the steps at its top level only. */
export const specOf = (run, stepId) => run.plan?.steps.find((step) => step.id === stepId);

export const fieldOf = (run, stepId, name) => specOf(run, stepId)?.fields?.find((field) => field.name === name);

/** Its `value` and `proofs`; and its `state`, `by`, `claimed` and `ocr`, where it has them. */
export const cellOf = (item, name) => ({
  ...(own(item.cells, name) ?? own(item.cells, WHOLE)),
  value: valuesOf(item).get(name) ?? null,
  proofs: [own(item.evidence, name)]
    .flat()
    .filter((proof) => isRecord(proof) && !proof.taken_from)
    .map((proof) => ({ ...proof, ...proof.passage })), // a refused proof has its place under `passage`
});

/** An unproven cell has no value in the table, so a reviewer is shown what the model claimed. */
export const shownValue = ({ state, value, claimed }) => (state === "unproven" ? (claimed ?? value) : value);

export const stateInWords = ({ state, by, ocr, taken_from }) =>
  taken_from
    ? `As corrected in ${taken_from}`
    : `${STATES[state][0]}${by ? ` by ${by}` : ocr && state !== "empty" ? ", from a scan" : ""}`;

/** The step's files of which the model was given only a part, or nothing. */
export const notWhollyRead = (step) => step.unread + step.unreadable;

export const cellsIn = (step, states) => states.reduce((sum, state) => sum + (step.cells[state] ?? 0), 0);

/** On one line. */
export function valueText(value) {
  if (value == null || (Array.isArray(value) && !value.length)) return "–";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.map(valueText).join("; ");
  if (!isRecord(value)) return asText(value) || "(empty)";
  return Object.entries(value)
    .map(([name, each]) => `${name}: ${valueText(each)}`)
    .join(", ");
}

export function valueView(value) {
  if (value == null) return h("p.muted", "Not found");
  if (Array.isArray(value) && value.length) return bullets(value.map(valueView));
  if (isRecord(value)) return facts(Object.entries(value).map(([name, each]) => [name, valueView(each)]));
  return h("p.prose", valueText(value));
}
