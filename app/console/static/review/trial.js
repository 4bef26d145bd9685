// Adding or rewording a column. That is a fork with a pilot: it is tried on a few rows, and the run stays as it is.

import { decide } from "../approvals/deciding.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { compact, duration, money, plural } from "../lib/format.js";
import { same } from "../lib/json.js";
import { go, runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { button, field, notice } from "../lib/widgets.js";
import { columnEditor } from "../run/columns.js";
import { actingSteps, forker } from "../run/fork.js";
import { fieldOf, specOf } from "./cells.js";

const TRIAL_ROWS = 5;

export const takesColumns = (run, step) => {
  const spec = specOf(run, step.id);
  return may("operator") && Boolean(spec?.fields) && !spec.tool;
};

/** Without a `name`, a new one. While the step's `pilot` waits, that is tried again and no fork is made. */
export function editColumn(run, step, name, pilot, after) {
  const spec = specOf(run, step.id);
  const old = fieldOf(run, step.id, name);
  const editor = columnEditor(old ?? {}, spec.evidence);
  const forkWith = forker(run);
  const rows = h("input", { name: "rows", type: "number", min: 1, max: 1000, value: TRIAL_ROWS });

  async function submit(values) {
    const column = editor.read();
    if (same(column, old)) throw new Error("Nothing has been changed.");
    const fields = old ? spec.fields.map((each) => (each === old ? column : each)) : [...spec.fields, column];
    if (pilot) return decide([pilot], { decision: "edit", args: { ...spec, fields } }, after);
    const steps = run.plan.steps.map((each) => (each === spec ? { ...spec, fields } : each));
    const fork = await forkWith({ plan: { ...run.plan, steps }, pilot: Number(values.rows) || null });
    go(runLink(fork.thread_id, "results", { step: step.id }));
  }

  ask({
    title: old ? `Reword ${name}` : "Add a column",
    about: pilot
      ? "The first rows are tried again."
      : "This makes a fork, with the other columns and all that people have reviewed so far. Go on with your review there. This run stays as it is.",
    body: [
      editor.element,
      !pilot && [
        field("Rows to try it on first", rows, "Leave it empty to run it for all rows at once."),
        actingSteps(run),
      ],
    ],
    action: pilot ? "Try again" : "Try it",
    submit,
  });
}

/** What is asked while `pilots` hold back the rest of the rows. */
export function trialNotice(run, pilots, after) {
  const total = (name) => pilots.reduce((sum, { request }) => sum + (request.forecast[name] ?? 0), 0);
  const cost = total("cost_usd") ? money(total("cost_usd")) : `${compact(total("tokens"))} tokens`;
  const discard = () =>
    ask({
      title: "Discard this trial?",
      about: `This run is cancelled.${run.forked_from ? ` ${run.forked_from} stays as it is.` : ""}`,
      action: "Discard",
      kind: "danger",
      submit: () =>
        decide(pilots, { decision: "reject" }, run.forked_from ? () => go(runLink(run.forked_from, "results")) : after),
    });
  return notice(
    "warn",
    `The first rows are done. The other ${plural(total("items"), "row")} would take about ${cost} and ${duration(total("seconds"))}.`,
    may("approver") && [
      button("Run for all rows", () => decide(pilots, { decision: "approve" }, after), { kind: "primary" }),
      button("Discard", discard),
    ],
  );
}
