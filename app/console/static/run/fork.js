// Forking and replanning, with what each keeps.

import { planEditor } from "../approvals/forms.js";
import { given, runPath, send } from "../lib/api.js";
import { ask, codeBox } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { plural, randomWord } from "../lib/format.js";
import { parseRecord, same } from "../lib/json.js";
import { go, runLink } from "../lib/links.js";
import { bullets, checkbox, field, folded, notice, toast } from "../lib/widgets.js";
import { cellsIn, REVIEWED } from "../review/cells.js";

const HARMLESS = ["write_table", "write_file", "query"];
const SET_ASIDE = "One whose row or column is gone, or no longer fits, is set aside and listed under Overview.";

const reviewedCells = (run) => run.steps.reduce((sum, step) => sum + cellsIn(step, REVIEWED), 0);

/** A warning: some grants ask before the planner's steps act, but not before those of a plan that a person sent. */
export function actingSteps(run) {
  const acting = run.plan.steps.filter(({ tool }) => tool && !HARMLESS.includes(tool));
  const named = acting.map(({ id, tool }) => `${id} (${tool})`).join(", ");
  return (
    acting.length > 0 &&
    notice(
      "warn",
      `The edited plan counts as written by you, with these steps that use tools: ${named}. An action that was done is not repeated unasked.`,
    )
  );
}

export function replan(run, view) {
  const reviewed = reviewedCells(run);
  ask({
    title: "Change the plan",
    about: "A model changes this job's plan in place. History can take that back.",
    body: [
      field("What should change?", h("textarea", { name: "instruction", rows: 4, required: true })),
      h("h3", "What is kept"),
      bullets([
        "Every result whose step stays as it is. A new or changed column is asked for, and paid for.",
        "The actions that were done. None is repeated unasked.",
        ...(reviewed ? [`The ${plural(reviewed, "cell")} that people corrected or confirmed. ${SET_ASIDE}`] : []),
      ]),
    ],
    action: "Replan",
    async submit(values) {
      const { status } = await send("POST", `${runPath(run.thread_id)}/replan`, values);
      toast(
        status === "paused"
          ? "The planner gets your instruction when the run is resumed."
          : "The planner has your instruction.",
      );
      view.refresh();
    },
  });
}

export function fork(run) {
  const goal = h("textarea", { name: "goal", rows: 3, required: true }, run.goal);
  const [plan, reviewed] = [run.plan && planEditor(run.plan), reviewedCells(run)];
  const pilot = h("input", { name: "pilot", type: "number", min: 1, max: 1000, placeholder: "None" });
  // The id is chosen first, so that a form sent twice makes one fork.
  const thread_id = `${run.thread_id.replace(/-fork-\w+$/, "").slice(0, 80)}-fork-${randomWord()}`;
  const changes = codeBox("changes", "", { placeholder: '{"concurrency": 32}' });

  async function submit(values) {
    const written = values.changes.trim() ? parseRecord(values.changes, "Other changes") : {};
    const chosen = given({
      goal: goal.value === goal.defaultValue.replace(/\r\n?/g, "\n") ? null : goal.value,
      model: values.model.trim(),
      plan: plan && !same(plan.read(), run.plan) ? plan.read() : null,
      pilot: values.pilot && Number(values.pilot),
      refresh: values.refresh && true,
      corrections: reviewed && !values.corrections ? false : null,
    });
    const made = await send("POST", `${runPath(run.thread_id)}/fork`, {
      thread_id,
      pilot: null,
      ...written,
      ...chosen,
    });
    go(runLink(made.thread_id));
  }

  ask({
    title: "Fork this run",
    about: "A new run that starts from this one's work. This one stays as it is.",
    body: [
      field("Goal", goal),
      h(
        "div.columns",
        field("Model", h("input", { name: "model", placeholder: "The same" })),
        field("Pilot items", pilot),
      ),
      Object.keys(run.changes).length > 0 &&
        checkbox("Read the connections again, and pay only for new and changed rows", { name: "refresh" }),
      plan && folded("Edit the plan", h("div.stack", actingSteps(run), plan.element)),
      folded("Other changes, as JSON", field("Other changes", changes, "Fields of the job. Null removes one.")),
      h("h3", "What is kept"),
      bullets([
        "Every answer to an unchanged question, at no cost. Another model, or a step's new instruction, pays for its columns again.",
        "The actions that were done. None is repeated unasked.",
      ]),
      reviewed > 0 && [
        checkbox(`Keep the ${plural(reviewed, "cell")} that people corrected or confirmed`, {
          name: "corrections",
          checked: true,
        }),
        h("small", SET_ASIDE),
      ],
    ],
    action: "Fork",
    submit,
  });
}
