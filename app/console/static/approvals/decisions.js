// The decisions that each kind of approval takes, and the dialogs that go with them.

import { given, runPath, send } from "../lib/api.js";
import { ask, codeBox } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { parseRecord, pretty } from "../lib/json.js";
import { button, field, toast } from "../lib/widgets.js";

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
export const DECIDED = {
  approve: "Approved",
  edit: "Edited and approved",
  reject: "Rejected",
  done: "Marked as done",
  redo: "Sent again",
  answer: "Answered",
};

/** A run's approvals are decided all or none, and one run after another. */
async function decide(approvals, decision, after) {
  try {
    for (const [threadId, ofRun] of Map.groupBy(approvals, (approval) => approval.thread_id)) {
      await send("POST", `${runPath(threadId)}/approvals`, { ids: ofRun.map(({ id }) => id), ...given(decision) });
    }
    toast(`${DECIDED[decision.decision]}${approvals.length > 1 ? `: ${plural(approvals.length, "request")}` : ""}.`);
  } finally {
    after();
  }
}

const commentField = () => field("Comment", h("input", { name: "comment", placeholder: "Optional" }));

function edit(approval, after) {
  const { args, plan, step } = approval.request;
  const [what, shown] = args ? ["Arguments", args] : plan ? ["Plan", plan] : ["Step", step];
  ask({
    title: `Edit the ${what.toLowerCase()}`,
    about:
      approval.kind === "pilot"
        ? "The pilot runs again with the edited step."
        : "This replaces what was proposed, and is used exactly as written.",
    body: [field(what, codeBox("args", pretty(shown))), commentField()],
    action: "Approve with edits",
    submit: ({ args, comment }) =>
      decide([approval], { decision: "edit", args: parseRecord(args, "The edit"), comment }, after),
  });
}

const answer = (approval, after) =>
  ask({
    title: "Answer the question",
    about: approval.request.question,
    body: field("Your answer", h("textarea", { name: "answer", rows: 4, required: true })),
    action: "Send answer",
    submit: (values) => decide([approval], { decision: "answer", ...values }, after),
  });

function consequence(approvals, decision) {
  if (decision === "redo") return "If the first try did arrive, the action will have been done twice.";
  if (decision !== "reject") return "Each run continues by itself.";
  if (approvals.every((approval) => approval.key != null))
    return "What is rejected is left undone, and the run goes on.";
  return "Rejecting a first plan, a pilot or a question about the goal cancels its run.";
}

const confirm = (approvals, decision, after) =>
  ask({
    title: `${LABELS[decision]}: ${plural(approvals.length, "request")}`,
    about: consequence(approvals, decision),
    body: commentField(),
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
  return TAKES[approval.kind].map((decision) =>
    button(LABELS[decision], work[decision], { kind: ["approve", "answer"].includes(decision) && "primary" }),
  );
}

/** The decisions that fit all of them. */
export const bulkButtons = (approvals, after) =>
  ["approve", "done", "redo", "reject"]
    .filter((decision) => approvals.every((approval) => TAKES[approval.kind].includes(decision)))
    .map((decision) =>
      button(`${LABELS[decision]}…`, () => confirm(approvals, decision, after), {
        kind: decision === "approve" && "primary",
      }),
    );
