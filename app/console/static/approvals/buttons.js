// The decisions that each kind of approval takes, and the dialogs that go with them.

import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { switchable } from "../lib/editors.js";
import { plural } from "../lib/format.js";
import { button, field, notice } from "../lib/widgets.js";
import { answerEditor } from "./answer.js";
import { countsByRun, decide } from "./deciding.js";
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

function consequences(approvals, decision) {
  if (decision === "redo") return notice("warn", "If the first try did arrive, the action will have been done twice.");
  if (decision !== "reject") return h("p.muted", "Each run continues by itself, unless it is paused.");
  const [doubts, others] = [true, false].map((wanted) =>
    approvals.filter(({ kind }) => (kind === "in_doubt") === wanted),
  );
  return [
    doubts.length > 0 &&
      notice(
        "warn",
        "An action of unknown outcome may have happened. Rejecting gives it up: it is neither undone nor sent again.",
      ),
    others.some(({ key }) => key == null) &&
      notice("warn", "Rejecting a first plan, a pilot or a question about the goal cancels its run."),
    others.some(({ key }) => key != null) &&
      h("p.muted", "An item that is rejected is left undone, and its run goes on."),
  ];
}

const confirm = (approvals, decision, after) =>
  ask({
    title: `${LABELS[decision]}: ${plural(approvals.length, "request")}`,
    body: [approvals.length > 1 && countsByRun(approvals), consequences(approvals, decision), commentField()],
    action: LABELS[decision],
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
    redo: () => confirm([approval], "redo", after),
    reject: () => confirm([approval], "reject", after),
  };
  return takes(approval).map((decision) =>
    button(LABELS[decision], work[decision], { kind: ["approve", "answer"].includes(decision) && "primary" }),
  );
}

/** The decisions that fit all of them. */
export const bulkButtons = (approvals, after) =>
  ["approve", "done", "redo", "reject"]
    .filter((decision) => approvals.every((approval) => takes(approval).includes(decision)))
    .map((decision) =>
      button(`${LABELS[decision]}…`, () => confirm(approvals, decision, after), {
        kind: decision === "approve" && "primary",
      }),
    );
