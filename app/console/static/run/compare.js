// A fork beside its parent: the cells that differ, and what each run cost.

import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, usageInWords } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { bullets, card, empty, facts } from "../lib/widgets.js";
import { STATES, valueText } from "../review/cells.js";

const MOST_SHOWN = 500;
const KEPT_MS = 30_000; // a comparison reads both tables whole

function changeRow(run, { step, key, field, before, after, state_before, state_after }) {
  const side = (label, value, state) =>
    h("td", { "data-label": label }, h("div", h("p.prose", valueText(value)), h("small", STATES[state]?.[0])));
  return h(
    "tr",
    h("th", { scope: "row" }, h("a", { href: runLink(run.thread_id, "results", { step, key, cell: field }) }, key)),
    h("td", { "data-label": "Column" }, field),
    side("Parent", before, state_before),
    side("This run", after, state_after),
  );
}

function draw(run, diff) {
  if (!diff) return empty("table", "Nothing to compare", "This run is no fork.");
  const head = h(
    "tr",
    ["Key", "Column", "Parent", "This run"].map((name) => h("th", { scope: "col" }, name)),
  );
  return [
    card(
      `${count(diff.changed)} of ${plural(diff.compared, "cell")} in both runs ${diff.changed === 1 ? "differs" : "differ"}`,
      facts([
        ["The parent spent", usageInWords(diff.usage_before)],
        ["This run spent", usageInWords(diff.usage_after)],
        ["Not compared", diff.differences.length > 0 && bullets(diff.differences)],
      ]),
    ),
    diff.changed > 0 &&
      h(
        "div.scroller",
        h(
          "table.plain",
          h("thead", head),
          h(
            "tbody",
            diff.changes.map((change) => changeRow(run, change)),
          ),
        ),
      ),
    diff.changed > MOST_SHOWN &&
      h("p.muted", `The first ${MOST_SHOWN}. `, h("code", "perdure diff"), " lists them all."),
  ];
}

export function compareTab(_, threadId) {
  let kept;
  async function load(run) {
    if (!run.forked_from) return null;
    if (kept?.status !== run.status || Date.now() - kept.at > KEPT_MS) {
      const diff = await get(`${runPath(threadId)}/diff`, { against: run.forked_from, limit: MOST_SHOWN });
      kept = { diff, status: run.status, at: Date.now() };
    }
    return kept.diff;
  }
  return { load, draw };
}
