// Adding, rewording, renaming and removing a column, in place.

import { decide } from "../approvals/decisions.js";
import { ask } from "../lib/dialogs.js";
import { same } from "../lib/json.js";
import { may } from "../lib/session.js";
import { fieldOf, specOf } from "../review/cells.js";
import { columnEditor } from "../run/columns.js";
import { actingSteps } from "../run/fork.js";
import { proposeEdit, trialField, trialRows } from "./proposal.js";

const TRIAL_ROWS = 5;

export const takesColumns = (run, step) => {
  const spec = specOf(run, step.id);
  return may("operator") && Boolean(spec?.fields) && !spec.tool;
};

/** The step with `column` in the place of `old`. Either may be missing. */
function stepWith(run, stepId, old, column) {
  const spec = specOf(run, stepId);
  if (!spec?.fields || (old && !same(fieldOf(run, stepId, old.name), old)))
    throw new Error("Someone has changed this column or its step meanwhile. Close this, and look at it again.");
  if (same(column, old)) throw new Error("Nothing has been changed.");
  const fields = old ? spec.fields.map((each) => (each.name === old.name ? column : each)) : [...spec.fields, column];
  return { ...spec, fields: fields.filter(Boolean) };
}

const planWith = ({ plan }, step) => ({
  plan: { ...plan, steps: plan.steps.map((each) => (each.id === step.id ? step : each)) },
});

/** Without a `name`, a new one, which starts as `proposed`. While the step's `pilot` waits, its rows are tried again. */
export function editColumn(run, step, name, pilot, after, proposed = {}) {
  const old = fieldOf(run, step.id, name);
  const editor = columnEditor(old ?? proposed, specOf(run, step.id).evidence);
  const title = old ? `Change the column ${name}` : "Add a column";
  if (pilot)
    return ask({
      title,
      about: "The first rows are tried again.",
      body: editor.element,
      action: "Try again",
      submit: () => decide([pilot], { decision: "edit", args: stepWith(run, step.id, old, editor.read()) }, after),
    });
  proposeEdit({
    run,
    title,
    about: "The other columns stay as they are, and so does all that people have reviewed.",
    body: [editor.element, trialField(TRIAL_ROWS), actingSteps(run)],
    action: old ? "Change the column" : "Add the column",
    changesTo: (now) => planWith(now, stepWith(now, step.id, old, editor.read())),
    trialRows,
    after,
  });
}

export const removeColumn = (run, step, name, after) =>
  proposeEdit({
    run,
    title: `Remove the column ${name}`,
    about: "Taking the edit back under History restores it, with its corrections.",
    body: actingSteps(run),
    action: "Remove the column",
    kind: "danger",
    changesTo: (now) => planWith(now, stepWith(now, step.id, fieldOf(run, step.id, name))),
    atOnce: true,
    after,
  });
