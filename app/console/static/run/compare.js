// Two revisions of a job, or a fork and its parent: the cells that differ.

import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, usageInWords } from "../lib/format.js";
import { filterBy, runLink } from "../lib/links.js";
import { bullets, card, empty, facts, field, plainTable, select } from "../lib/widgets.js";
import { STATES, valueText } from "../review/cells.js";

const MOST_SHOWN = 500;
const MOST_OFFERED = 1000;
const KEPT_MS = 30_000; // a comparison reads both tables whole
const PARENT = "parent";

const nameOf = (side) => (side === PARENT ? "The parent" : `Revision ${side}`);

const sidesOf = (run, { from, to = String(run.revision) }) => ({
  from: from ?? (run.forked_from ? PARENT : String(Math.max(to - 1, 1))),
  to,
});

function choosers(run, sides) {
  const numbers = Array.from({ length: Math.min(run.revision, MOST_OFFERED) }, (_, at) => String(run.revision - at));
  function chooser(label, name, offered) {
    const options = [...new Set([...offered, sides[name]])].map((side) => [side, nameOf(side)]);
    const onchange = (event) => filterBy({ ...sides, [name]: event.target.value });
    return field(label, select({ onchange }, options, sides[name]));
  }
  return h(
    "div.row",
    chooser("Before", "from", run.forked_from ? [PARENT, ...numbers] : numbers),
    chooser("After", "to", numbers),
  );
}

function changeTable(run, { from, to }, changes) {
  const side = (label, value, state) =>
    h("td", { "data-label": label }, h("div", h("p.prose", valueText(value)), h("small", STATES[state]?.[0])));
  const row = ({ step, key, field, before, after, state_before, state_after }) =>
    h(
      "tr",
      h("th", { scope: "row" }, h("a", { href: runLink(run.thread_id, "results", { step, key, cell: field }) }, key)),
      h("td", { "data-label": "Column" }, field),
      side(nameOf(from), before, state_before),
      side(nameOf(to), after, state_after),
    );
  return plainTable(["Key", "Column", nameOf(from), nameOf(to)], changes.map(row));
}

const diffView = (run, sides, diff) => [
  card(
    `${count(diff.changed)} of ${plural(diff.compared, "cell")} in both ${diff.changed === 1 ? "differs" : "differ"}`,
    facts([
      ["The parent spent", sides.from === PARENT && usageInWords(diff.usage_before)],
      ["This fork spent", sides.from === PARENT && usageInWords(diff.usage_after)],
      ["Only in one of them", diff.differences.length > 0 && bullets(diff.differences)],
    ]),
  ),
  diff.changed > 0 && changeTable(run, sides, diff.changes),
  diff.changed > MOST_SHOWN && h("p.muted", `The first ${MOST_SHOWN}. `, h("code", "perdure diff"), " lists them all."),
];

export function compareTab(view, threadId) {
  let kept;

  async function compare(run, { from, to }) {
    const before = from === PARENT ? { against: run.forked_from } : { against_revision: from };
    try {
      return { diff: await get(`${runPath(threadId)}/diff`, { ...before, revision: to, limit: MOST_SHOWN }) };
    } catch (error) {
      if (error.status !== 404) throw error;
      return { gone: from === PARENT ? `Its parent, ${run.forked_from}, has been deleted.` : error.message };
    }
  }

  async function load(run) {
    const [sides, version] = [sidesOf(run, view.query), `${run.revision} ${run.status}`];
    if (kept?.version !== version || Date.now() - kept.at > KEPT_MS)
      kept = { ...(await compare(run, sides)), sides, version, at: Date.now() };
    return kept;
  }

  const draw = (run, { sides, diff, gone }) => [
    choosers(run, sides),
    diff ? diffView(run, sides, diff) : empty("table", "Nothing to compare with", gone),
  ];
  return { load, draw };
}
