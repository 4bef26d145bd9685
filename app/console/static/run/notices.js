// What a job's page says above its tabs.

import { runPath, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { button, notice, toast, tone } from "../lib/widgets.js";
import { sentence } from "./status.js";

const leadsTo = (label, ...place) => h("a.button", { href: runLink(...place) }, label);

function waitingLink({ thread_id, steps }) {
  const step = steps.findLast((each) => each.waiting)?.id;
  return leadsTo("See which", thread_id, "results", { step, status: "waiting" });
}

function ofServer(run, { code, message }, view) {
  if (code === "host_blocked")
    return notice("bad", message, leadsTo("Answer", run.thread_id, "approvals", { kind: "in_doubt" }));
  const source =
    code === "corrected_elsewhere" && [run.forked_from, ...run.forks].find((id) => message.startsWith(`${id} `));
  if (!source) return notice("plain", sentence(message));
  async function takeOver() {
    await send("POST", `${runPath(run.thread_id)}/corrections`, { source });
    toast("They are taken over. For each cell, the later word stands.");
    view.refresh();
  }
  const text = [h("a", { href: runLink(source) }, source), " has corrections that this one lacks."];
  return notice("plain", text, may("reviewer") && button("Take them over", takeOver));
}

/** `asks` says whether a decision waits that the `tab` does not show. */
export const notices = (run, tab, asks, view) => [
  run.superseded_by &&
    notice("warn", "This is an earlier state of a job.", leadsTo("Open the current one", run.superseded_by)),
  run.reason?.message && run.status !== "waiting" && notice(tone(run.status), sentence(run.reason.message)),
  run.reason?.code === "signal" &&
    run.status === "waiting" &&
    notice("warn", run.reason.message, tab !== "results" && waitingLink(run)),
  run.pausing && run.status === "running" && notice("warn", "Pausing. The calls under way are finished first."),
  run.notices.map((each) => ofServer(run, each, view)),
  asks &&
    tab !== "approvals" &&
    notice(
      "warn",
      run.on_trial ? "An edit is on trial. Other edits wait until it is decided." : "This run needs a decision.",
      leadsTo("Review", run.thread_id, "approvals"),
    ),
  run.set_aside.length > 0 &&
    tab !== "" &&
    notice(
      "warn",
      `${plural(run.set_aside.length, "reviewed cell")} had to be set aside.`,
      leadsTo("See which", run.thread_id),
    ),
];
