// A run as one line of a list.

import { h } from "../lib/dom.js";
import { compact, money, tokensIn } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { meta, progress, tally } from "../lib/widgets.js";
import { mainStep, runBadge, troubledSteps } from "./status.js";

const spent = (usage) => (usage.cost_usd == null ? `${compact(tokensIn(usage))} tokens` : money(usage.cost_usd));

export function runEntry(run, title, details) {
  const step = mainStep(run);
  return h(
    "li",
    { key: run.thread_id },
    h(
      "a.run-entry",
      { href: runLink(run.thread_id) },
      h("div", h("strong.one-line", title), meta(run.thread_id, ...details)),
      runBadge(run),
      h(
        "div.done",
        step && progress(step),
        h("p.spread", h("span", step ? tally(step) : "No plan yet"), h("span", spent(run.usage))),
        troubledSteps(run).map((each) => h("p", `${each.id}: ${tally(each)}`)),
      ),
    ),
  );
}
