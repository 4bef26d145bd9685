// Sending a decision, and saying what became of it.

import { given, runPath, send } from "../lib/api.js";
import { tell } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clip, count, plural } from "../lib/format.js";
import { bullets, notice, toast } from "../lib/widgets.js";
import { hasEnded } from "../run/status.js";
import { KINDS } from "./request.js";

const MOST_NAMED = 20;
const DECIDED = {
  approve: "Approved",
  edit: "Edited and approved",
  reject: "Rejected",
  done: "Marked as done",
  redo: "Allowed to be sent again",
  answer: "Answered",
};

export const decidedAs = ({ kind, decision }) =>
  ({ "in_doubt reject": "Given up", "pilot edit": "Edited, to be tried again" })[`${kind} ${decision}`] ??
  DECIDED[decision];

const byRun = (approvals) => [...Map.groupBy(approvals, (approval) => approval.thread_id).values()];

function kindsIn(approvals) {
  const kinds = [...Map.groupBy(approvals, (approval) => approval.kind)];
  return kinds.map(([kind, ofKind]) => plural(ofKind.length, KINDS[kind])).join(", ");
}

const runName = ({ goal, thread_id }) => [h("strong", clip(goal, 100)), ` (${thread_id})`];

export const countsByRun = (approvals) =>
  bullets(byRun(approvals).map((ofRun) => [runName(ofRun[0]), `: ${kindsIn(ofRun)}`]));

function endedOtherwise(approval) {
  const { key, kind, status, decided_by, answer, comment } = approval;
  const what = key ?? `The ${KINDS[kind]}`;
  if (status !== "decided") return `${what} had ${status === "void" ? "been withdrawn" : "expired"}.`;
  const said = answer ?? comment;
  return [
    `${what} was already ${decidedAs(approval).toLowerCase()} by ${decided_by}`,
    said ? [": ", h("q", said)] : ".",
  ];
}

/** Why what was allowed does not go ahead at once. */
function delay(run, { decision }) {
  if (["reject", "done"].includes(decision)) return "";
  if (hasEnded(run)) return " The run has ended, so it sends nothing.";
  if (run.status !== "paused" && !run.pausing) return "";
  return ` The run is paused, so it will ${decision === "redo" ? "be sent" : "go ahead"} when the run is resumed.`;
}

function outcomeView({ asked, decided, run, error }, decision) {
  const passedOver = run?.passed_over ?? [];
  return h(
    "li.stack.tight",
    h("p", runName(asked[0])),
    decided > 0 && h("p", `${decidedAs({ ...asked[0], ...decision })}: ${count(decided)}.${delay(run, decision)}`),
    passedOver.length > 0 && bullets(passedOver.slice(0, MOST_NAMED).map(endedOtherwise)),
    passedOver.length > MOST_NAMED && h("p.muted", `And ${count(passedOver.length - MOST_NAMED)} more.`),
    error && notice("bad", `${kindsIn(asked)} ${error.status ? "not" : "perhaps not"} decided. ${error.message}`),
  );
}

function report(outcomes, total, decision) {
  const decided = outcomes.reduce((sum, outcome) => sum + outcome.decided, 0);
  const delays = new Set(outcomes.map(({ run }) => run && delay(run, decision)));
  if (decided === total && delays.size === 1) {
    const what = decidedAs({ ...outcomes[0].asked[0], ...decision });
    return toast(`${what}${total > 1 ? `: ${plural(total, "request")}` : ""}.${[...delays][0]}`);
  }
  tell(
    decided ? `You decided ${count(decided)} of ${plural(total, "request")}` : "Your decision was not recorded",
    h(
      "ul.rows",
      outcomes.map((outcome) => outcomeView(outcome, decision)),
    ),
  );
}

/** One run after another. If all of them refuse, that is thrown, so that a form keeps what was typed. */
export async function decide(approvals, decision, after) {
  const outcomes = [];
  for (const asked of byRun(approvals)) {
    const body = { ids: asked.map(({ id }) => id), only_pending: true, ...given(decision) };
    try {
      const run = await send("POST", `${runPath(asked[0].thread_id)}/approvals`, body);
      outcomes.push({ asked, run, decided: asked.length - run.passed_over.length });
    } catch (error) {
      outcomes.push({ asked, error, decided: 0 });
    }
  }
  if (outcomes.every(({ error }) => error)) throw outcomes[0].error;
  after();
  report(outcomes, approvals.length, decision);
}
