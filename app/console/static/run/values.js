// An item's output as named values, each with what proves it.

import { h } from "../lib/dom.js";
import { asText, isRecord } from "../lib/json.js";
import { json } from "../lib/widgets.js";

/** An output that is no object counts as one value, under this name. */
export const WHOLE = "output";

export const valuesOf = ({ output }) =>
  new Map(Object.entries(isRecord(output) ? output : output == null ? {} : { [WHOLE]: output }));

export const columnsOf = (items, declared = []) => [
  ...new Set([...declared.map((field) => field.name), ...items.flatMap((item) => [...valuesOf(item).keys()])]),
];

/** The plan holds the steps at its top level only. */
export const fieldsOf = (run, stepId) => run.plan?.steps.find((step) => step.id === stepId)?.fields;

export const proofsOf = (item, name) => [item.evidence?.[name]].flat().filter(isRecord);

/** What the evidence says of a value: `corrected`, `unproven`, `quoted` or nothing. */
export function standing(item, name) {
  const has = (mark) => proofsOf(item, name).some((proof) => mark in proof);
  return (has("corrected_by") && "corrected") || (has("flag") && "unproven") || (has("quote") && "quoted") || null;
}

export function valueView(value) {
  if (value == null) return h("p.muted", "Not found");
  if (Array.isArray(value) && value.length && value.every((each) => typeof each === "string")) {
    return h(
      "ul.bullets",
      value.map((each) => h("li", each)),
    );
  }
  return Array.isArray(value) || isRecord(value) ? json(value) : h("p.prose", asText(value));
}
