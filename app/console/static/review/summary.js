// For the overview: what wants a look, and which of people's corrections no longer apply.

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { bar, card, meta } from "../lib/widgets.js";
import { cellsIn, DOUBTFUL, notWhollyRead, STATES, titleOf, valueText } from "./cells.js";
import { WANT_A_LOOK } from "./filters.js";

const ALL = Object.keys(STATES);

function stepSummary(run, step) {
  const to = (query, ...label) =>
    h("a", { href: runLink(run.thread_id, "results", { step: step.id, ...query }) }, label);
  const [doubtful, total] = [cellsIn(step, DOUBTFUL), cellsIn(step, ALL)];
  const present = ALL.filter((state) => step.cells[state]);
  const ofAll = `of ${plural(total, "cell")} in ${step.id}`;
  return h(
    "li.stack.tight",
    { key: step.id },
    h(
      "strong",
      doubtful
        ? to({ state: WANT_A_LOOK }, `${count(doubtful)} ${ofAll} ${doubtful === 1 ? "wants" : "want"} a look`)
        : `None ${ofAll} is flagged for a look`,
    ),
    bar(
      `Cells of ${step.id} by state`,
      present.map((state) => [state, step.cells[state]]),
      total,
    ),
    meta(...present.map((state) => to({ state }, `${count(step.cells[state])} ${STATES[state][0].toLowerCase()}`))),
    notWhollyRead(step) > 0 &&
      h(
        "p",
        to(
          { unread: true },
          `${plural(notWhollyRead(step), "file")} ${notWhollyRead(step) === 1 ? "was" : "were"} not wholly read`,
        ),
        step.unreadable > 0 && `, ${count(step.unreadable)} of them not at all.`,
      ),
  );
}

export function reviewCard(run) {
  const worthIt = (step) =>
    !step.parent &&
    (notWhollyRead(step) > 0 || cellsIn(step, DOUBTFUL) > 0 || (step.total > 1 && cellsIn(step, ALL) > 0));
  const steps = run.steps.filter(worthIt);
  return (
    steps.length > 0 &&
    card(
      "Review",
      h(
        "ul.rows",
        steps.map((step) => stepSummary(run, step)),
      ),
    )
  );
}

export function setAsideCard(run) {
  const entry = ({ step, key, field, value, by, reason }) =>
    h(
      "li",
      h("p.prose", h("strong", `${key}, ${titleOf(field)}: `), valueText(value)),
      meta(`by ${by}`, `step ${step}`, reason),
    );
  const about = h(
    "p.muted",
    "These corrections and confirmations no longer apply. Each applies again if the change is undone.",
  );
  return (
    run.set_aside.length > 0 && card("Set aside", h("div.stack", about, h("ul.rows.capped", run.set_aside.map(entry))))
  );
}
