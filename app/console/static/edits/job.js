// Changing a job's goal, rules, model, limits and plan in a form, and taking an edit back.

import { planEditor } from "../approvals/forms.js";
import { get, runPath } from "../lib/api.js";
import { codeBox } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { editor, linesEditor, switchable, textEditor } from "../lib/editors.js";
import { parseRecord, same } from "../lib/json.js";
import { checkbox, field, folded, notice } from "../lib/widgets.js";
import { budgetFields, budgetFrom } from "../run/budget.js";
import { actingSteps } from "../run/fork.js";
import { proposeEdit } from "./proposal.js";
import { openInputs } from "./rows.js";

export async function editJob(run, view) {
  const job = await get(`${runPath(run.thread_id)}/job`);
  const model = h("input", { value: job.model, placeholder: "Server default" });
  const editors = {
    goal: textEditor("Goal", job.goal, { rows: 3, required: true }),
    constraints: linesEditor("Rules for every answer", job.constraints, "Optional. One on each line."),
    model: editor("Model", model, job.model, (typed) => typed.trim() || null),
    ...(job.plan && { plan: switchable("plan", job.plan, planEditor) }),
  };

  /** Only what was changed here, so that a colleague's change of another part stays. */
  async function changesTo(_, values) {
    const now = await get(`${runPath(run.thread_id)}/job`);
    const changes = values.more.trim() ? parseRecord(values.more, "Other changes") : {};
    for (const [name, { read }] of Object.entries(editors)) {
      if (same(read(), job[name])) continue;
      if (!same(now[name], job[name]))
        throw new Error(`Someone has changed the ${name} meanwhile. Close this, and look at it again.`);
      changes[name] = read();
    }
    if (Object.keys(budgetFrom(values)).length) changes.budget = { ...now.budget, ...budgetFrom(values) };
    if (values.anew) changes.plan = null;
    if (!Object.keys(changes).length && run.status !== "cancelled") throw new Error("Nothing has been changed.");
    return changes;
  }

  proposeEdit({
    run,
    title: "Edit the job",
    about: "Only the change is paid for. No action is repeated, and people's corrections stay.",
    body: [
      editors.goal.element,
      job.plan && [
        checkbox("Have a model write a new plan", { name: "anew" }),
        h(
          "small",
          "Otherwise a plan that a model wrote is fitted to a new goal, and one that came with the job stays.",
        ),
      ],
      editors.constraints.element,
      h("div.columns", editors.model.element, budgetFields(["max_cost_usd", "max_tokens"], run.budget)),
      job.plan && folded("Edit the plan", h("div.stack", actingSteps(run), editors.plan.element)),
      folded("Other changes, as JSON", field("Other changes", codeBox("more"), "Fields of the job. Null removes one.")),
    ],
    action: "Change the job",
    changesTo,
    after: view.refresh,
  });
}

export function takeBack(run, { number, changes }, after) {
  const changedRows = changes.some((line) => openInputs(run).some((name) => line.startsWith(`${name}: `)));
  proposeEdit({
    run,
    title: `Take back revision ${number}`,
    about: `A new revision returns to the job and plan of revision ${number - 1}. It undoes no action, and drops no correction.`,
    body: [
      number < run.revision && notice("warn", "That also takes back the edits which came after it."),
      openInputs(run).length > 0 && [
        checkbox("Also go back to the files and rows of then", { name: "rows", checked: changedRows }),
        h("small", "Those that came later are hidden, not erased. Rows that were removed do not return."),
      ],
    ],
    action: "Take it back",
    changesTo: (_, values) => ({ back_to: number - 1, with_rows: Boolean(values.rows) }),
    atOnce: true,
    after,
  });
}
