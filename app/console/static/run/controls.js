// What an operator can do to a run, as far as its status allows.

import { editJob } from "../edits/job.js";
import { runNightly } from "../edits/nights.js";
import { addLabel, addRows, openInputs } from "../edits/rows.js";
import { given, runPath, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go } from "../lib/links.js";
import { may } from "../lib/session.js";
import { button, field, sum } from "../lib/widgets.js";
import { budgetFields, budgetFrom, LIMITS } from "./budget.js";
import { fork, replan } from "./fork.js";
import { hasEnded, sentence } from "./status.js";

const steer = (run, view, verb, body) => send("POST", `${runPath(run.thread_id)}/${verb}`, body).then(view.refresh);

const pause = (run, view) => steer(run, view, "pause");

function resume(run, view) {
  if (run.reason?.code !== "budget") return steer(run, view, "resume");
  return ask({
    title: "Raise the budget and resume",
    about: sentence(run.reason.message),
    body: h("div.columns", budgetFields(Object.keys(LIMITS), run.budget)),
    action: "Resume",
    submit: (values) => steer(run, view, "resume", { budget: budgetFrom(values) }),
  });
}

/** All failed items, or the one that is given. */
export function retry(run, view, item) {
  const failed = sum(run.steps, "failed");
  ask({
    title: item ? `Retry ${item.key}` : `Retry ${failed ? plural(failed, "failed item") : "the run"}`,
    about: `Finished work is kept, and no action is done twice.${sum(run.steps, "unread") ? " Scans that were not read are read now, if the server has OCR." : ""}`,
    body: field("Hint for the model", h("textarea", { name: "hint", rows: 3 }), "Optional."),
    action: "Retry",
    submit: ({ hint }) =>
      steer(run, view, "retry", given({ hint: hint.trim(), step: item?.step, keys: item && [item.key] })),
  });
}

const cancel = (run, view) =>
  ask({
    title: "Cancel this run?",
    about: "It stops, and finished cells stay. A later edit of the job takes up the rest.",
    action: "Cancel run",
    kind: "danger",
    submit: () => steer(run, view, "cancel"),
  });

const remove = (run) =>
  ask({
    title: "Delete this job?",
    about: "Its results, corrections, files and all its revisions are removed for good. Its forks stay.",
    action: "Delete job",
    kind: "danger",
    submit: () => send("DELETE", runPath(run.thread_id)).then(() => go("#/")),
  });

export function controls(run, view) {
  const [ended, paused, cancelled] = [hasEnded(run), run.status === "paused", run.status === "cancelled"];
  const offer = (label, work, kind) => button(label, () => work(run, view), { kind });
  return (
    may("operator") && [
      paused && offer("Resume", resume, "primary"),
      !ended && !paused && (run.pausing ? offer("Keep running", resume) : offer("Pause", pause)),
      !cancelled && (run.status === "failed" || sum(run.steps, "failed", "unread") > 0) && offer("Retry", retry),
      openInputs(run).length > 0 && offer(addLabel(run), addRows),
      !run.on_trial && [offer("Edit job", editJob), offer("Replan", replan)],
      !run.schedule && offer("Every night", runNightly),
      offer("Fork", fork),
      ended ? offer("Delete", remove) : offer("Cancel", cancel),
    ]
  );
}
