// What a decision will bring about, said before it is made.

import { h } from "../lib/dom.js";
import { notice } from "../lib/widgets.js";
import { hasEnded } from "../run/status.js";

export const isOfEndedRun = ({ run_status }) => hasEnded({ status: run_status });

const CANCELS = "The run is cancelled. Finished cells stay.";

function ofRejecting({ kind, step, key, request }) {
  if (kind === "in_doubt")
    return "The action may have happened. Rejecting gives it up: it is neither undone nor sent again.";
  if (kind === "pilot")
    return request.trial ? "The edit is taken back, with any rows that it added. Corrections stay." : CANCELS;
  if (kind === "plan" && request.step)
    return "This step is skipped, with the steps that depend on it. The rest goes on.";
  if (kind === "plan") return "reason" in request ? "The run goes on with the plan that it has." : CANCELS;
  if (kind === "tool") return "The action is not done. An agent is told and goes on; any other item is left undone.";
  if (step == null) return CANCELS;
  if (key == null) return "The run goes on with the step as it is, or fails if none of the step's items succeeded.";
  return request.error
    ? "The item stays failed, and the run goes on."
    : "What was asked about is not done, and the run goes on.";
}

const ofSendingAgain = (approval) =>
  isOfEndedRun(approval)
    ? "The run has ended, so nothing is sent now. If an edit or a fork takes the item up again, it is sent then."
    : "If the first try did arrive, the action will have been done twice.";

export function consequences(approvals, decision) {
  const of = { reject: ofRejecting, redo: ofSendingAgain }[decision];
  if (!of) return h("p.muted", "Each run continues by itself, unless it is paused or has ended.");
  return [...new Set(approvals.map(of))].map((sentence) => notice("warn", sentence));
}
