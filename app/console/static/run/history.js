// A job's revisions: who changed what, and what that cost.

import { takeBack } from "../edits/job.js";
import { runPath, save } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { usageInWords } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { badge, bullets, button, meta, time } from "../lib/widgets.js";

const CAUSES = {
  start: "Started",
  edit: "Edited",
  replan: "Replanned",
  night: "A night",
  take_back: "Taken back",
  fresh: "Begun afresh",
};
const EDITS = ["edit", "replan", "take_back"];

function entry(run, revision, view) {
  const { number, cause, by, changes, status, reason, usage, created_at } = revision;
  const table = () =>
    save(`${runPath(run.thread_id)}/table`, { revision: number, format: "xlsx" }, `${run.thread_id}-${number}.xlsx`);
  const compared = runLink(run.thread_id, "compare", { from: number - 1, to: number });
  return h(
    "li.stack.tight",
    { key: number },
    h(
      "div.spread",
      h(
        "div",
        h("strong", `Revision ${number}: ${CAUSES[cause] ?? cause}`),
        meta(`by ${by}`, time(created_at), usageInWords(usage), number === run.revision && "the current one"),
      ),
      reason?.code === "edited" ? badge("replaced", "Ended by the next") : badge(status),
    ),
    changes.length > 0 && bullets(changes),
    h(
      "div.row",
      number > 1 && h("a.button", { href: compared, "data-kind": "quiet" }, "Cells that changed"),
      button("Download its table", table, { kind: "quiet" }),
      may("operator") &&
        EDITS.includes(cause) &&
        !run.on_trial &&
        button("Take back", () => takeBack(run, revision, view.refresh), { kind: "quiet" }),
    ),
  );
}

export function historyTab(view, threadId) {
  const pages = pager(view, 25);
  return {
    load: () => pages.load(`${runPath(threadId)}/revisions`, { order: "newest" }),
    draw: (run, page) => [
      h(
        "ul.card.list",
        page.data.map((revision) => entry(run, revision, view)),
      ),
      pages.draw(page),
    ],
  };
}
