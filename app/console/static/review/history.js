// A cell's history: the model's values, and all that people have said of it.

import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { may } from "../lib/session.js";
import { badge, button, meta, time } from "../lib/widgets.js";
import { REVIEWED, stateInWords, titleOf, valueText } from "./cells.js";

const LONGEST_VALUE = 500;

/** Oldest first. Without a `field`, of the whole row. */
export const loadHistory = async (threadId, { step, key }, field) =>
  (await get(`${runPath(threadId)}/cells/history`, { step, key, field })).data;

function eventView(event, isOfRow, restore) {
  const { field, state, value, quote, comment, by, at, restored_by, revision } = event;
  const isReverted = state === "reverted";
  return h(
    "li.stack.tight",
    h(
      "div.spread",
      h(
        "p.prose",
        isOfRow && h("strong", `${titleOf(field)}: `),
        isReverted ? "Given back to the model" : clip(valueText(value), LONGEST_VALUE),
      ),
      badge(state, isReverted ? `By ${by}` : stateInWords(event)),
    ),
    comment && h("p.prose", `${by}: `, h("q", comment)),
    quote && h("p.quote", h("q", clip(quote, LONGEST_VALUE))),
    h(
      "div.spread",
      meta(
        !by && "the model",
        restored_by && `restored by ${restored_by}`,
        at && time(at),
        revision && `revision ${revision}`,
      ),
      restore && button("Restore", () => restore(at), { kind: "quiet" }),
    ),
  );
}

/** `restore(at)` makes an earlier word on the chosen cell stand again. */
export function historyPart(view, run, item, field, restore) {
  function draw(events) {
    const last = events.findLast(({ by }) => by);
    const isRestorable = (event) => field && may("reviewer") && REVIEWED.includes(event.state) && event !== last;
    const lines = events
      .toReversed()
      .map((event) => eventView(event, !field, isRestorable(event) && ((at) => restore(at).then(view.refresh))));
    return h("div.pane", lines.length ? h("ul.rows", lines) : h("p.muted", "It has no value yet."));
  }
  return { load: () => loadHistory(run.thread_id, item, field), draw };
}
