// A job, or one night of it, as a line of a list.

import { h } from "../lib/dom.js";
import { compact, money, plural, tokensIn } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { meta, progress, tally } from "../lib/widgets.js";
import { cellsIn, DOUBTFUL } from "../review/cells.js";
import { mainStep, runBadge, troubledSteps } from "./status.js";

const spent = (usage) => (usage.cost_usd == null ? `${compact(tokensIn(usage))} tokens` : money(usage.cost_usd));

/** What waits for a person. */
export function waitsInWords(run) {
  const inSteps = (count) => run.steps.reduce((sum, step) => sum + count(step), 0);
  const counted = [
    [run.pending_approvals, "request", "to decide"],
    [inSteps((step) => cellsIn(step, DOUBTFUL)), "cell", "to look at"],
    [inSteps((step) => step.gaps), "list", "with gaps"],
    [run.set_aside.length, "reviewed cell", "set aside"],
  ];
  return [
    run.status === "paused" && "a pause to end",
    run.reason?.code === "signal" && "a signal",
    ...counted.map(([number, noun, what]) => number > 0 && `${plural(number, noun)} ${what}`),
  ].filter(Boolean);
}

export function runEntry(run, { title, details, usage, waits = [], isFork }) {
  const step = mainStep(run);
  return h(
    isFork ? "li.fork" : "li",
    { key: run.thread_id },
    h(
      "a.run-entry",
      { href: runLink(run.thread_id) },
      h(
        "div",
        h("strong.one-line", title),
        meta(run.thread_id, ...details),
        waits.length > 0 && h("p.warning", `Waits for a person: ${waits.join(", ")}`),
      ),
      runBadge(run),
      h(
        "div.done",
        step && progress(step),
        h("p.spread", h("span", step ? tally(step) : "No plan yet"), h("span", spent(usage))),
        troubledSteps(run).map((each) => h("p", `${each.id}: ${tally(each)}`)),
      ),
    ),
  );
}
