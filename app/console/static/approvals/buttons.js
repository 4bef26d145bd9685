// The decisions that each kind of approval takes, and the dialogs that go with them.

import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { switchable } from "../lib/editors.js";
import { plural } from "../lib/format.js";
import { button, field } from "../lib/widgets.js";
import { answerEditor } from "./answer.js";
import { consequences, isOfEndedRun } from "./consequences.js";
import { countsByRun, decide } from "./decisions.js";
import { argumentsEditor, planEditor, stepEditor } from "./forms.js";
import { actionName, questionOf, reviewedTools } from "./request.js";

const TAKES = {
  tool: ["approve", "edit", "reject"],
  in_doubt: ["done", "redo", "reject"],
  plan: ["approve", "edit", "reject"],
  pilot: ["approve", "edit", "reject"],
  question: ["answer", "reject"],
};
const LABELS = {
  approve: "Approve",
  edit: "Edit",
  reject: "Reject",
  done: "It happened",
  redo: "Send again",
  answer: "Answer",
};

/** A run that has ended sends nothing, so there `redo` only says that the action did not happen. */
const labelOf = (approvals, decision) =>
  decision === "redo" && approvals.every(isOfEndedRun) ? "It did not happen" : LABELS[decision];

function takes({ kind, request }) {
  const tools = kind === "question" && reviewedTools(request);
  if (!tools) return TAKES[kind];
  const allows = (decision) => tools.every(({ allowed }) => allowed.includes(decision));
  const edits = allows("edit") && tools.length === 1;
  return [allows("approve") && "approve", edits && "edit", "reject", tools.length > 1 && "answer"].filter(Boolean);
}

const commentField = () => field("Comment", h("input", { name: "comment", placeholder: "Optional" }));

function editorOf({ tool, args, plan, step }) {
  if (args) return [actionName(tool), switchable("action", args, (now) => argumentsEditor(tool, now))];
  return plan ? ["plan", switchable("plan", plan, planEditor)] : ["step", switchable("step", step, stepEditor)];
}

function edit(approval, after) {
  const [reviewed] = reviewedTools(approval.request) ?? [];
  const [what, editor] = editorOf(reviewed ? { tool: reviewed.name, args: reviewed.args } : approval.request);
  const isPilot = approval.kind === "pilot";
  ask({
    title: `Edit the ${what}`,
    about: isPilot
      ? "The pilot runs again with the edited step."
      : "This replaces what was proposed, and is used exactly as written.",
    body: [editor.element, commentField()],
    action: isPilot ? "Try again with edits" : "Approve with edits",
    submit: ({ comment }) => decide([approval], { decision: "edit", args: editor.read(), comment }, after),
  });
}

function answer(approval, after) {
  const editor = answerEditor(approval.request);
  ask({
    title: "Answer the question",
    about: questionOf(approval.request),
    body: editor.element,
    action: "Send answer",
    submit: () => decide([approval], { decision: "answer", ...editor.read() }, after),
  });
}

export const confirmDecision = (approvals, decision, after, label = labelOf(approvals, decision)) =>
  ask({
    title: `${label}: ${plural(approvals.length, "request")}`,
    body: [approvals.length > 1 && countsByRun(approvals), consequences(approvals, decision), commentField()],
    action: label,
    kind: decision === "reject" ? "danger" : "primary",
    submit: ({ comment }) => decide(approvals, { decision, comment }, after),
  });

export function decisionButtons(approval, after) {
  const atOnce = (decision) => () => decide([approval], { decision }, after);
  const work = {
    approve: atOnce("approve"),
    done: atOnce("done"),
    edit: () => edit(approval, after),
    answer: () => answer(approval, after),
    redo: () => confirmDecision([approval], "redo", after),
    reject: () => confirmDecision([approval], "reject", after),
  };
  return takes(approval).map((decision) =>
    button(labelOf([approval], decision), work[decision], {
      kind: ["approve", "answer"].includes(decision) && "primary",
    }),
  );
}

/** The decisions that fit all of them. */
export const bulkButtons = (approvals, after) =>
  ["approve", "done", "redo", "reject"]
    .filter((decision) => approvals.every((approval) => takes(approval).includes(decision)))
    .map((decision) =>
      button(`${labelOf(approvals, decision)}…`, () => confirmDecision(approvals, decision, after), {
        kind: decision === "approve" && "primary",
      }),
    );
