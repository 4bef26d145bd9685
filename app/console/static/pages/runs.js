// The list of runs.

import { h } from "../lib/dom.js";
import { clip, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { filterBy } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { empty, heading, searchBox, select, time } from "../lib/widgets.js";
import { runEntry } from "../run/entry.js";

const STATUSES = ["queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"];

const newRun = () =>
  may("operator") && h("a.button", { href: "#/new", "data-kind": "primary" }, icon("plus"), "New run");

const entry = (run) => runEntry(run, clip(run.goal, 300), [run.created_by, time(run.created_at)]);

function nothing({ status, q }) {
  if (q) return empty("table", "No run matches", "The search looks at goals, ids and who started each run.");
  if (status) return empty("table", `No run is ${status}`, "Choose another status to see the others.");
  return empty(
    "plan",
    "No runs yet",
    "Give Perdure a goal and some files. It plans the work, and carries on through crashes and restarts.",
  );
}

export function runsPage(view) {
  const pages = pager(view, 25);
  const { status, q } = view.query;
  const options = [["", "Any status"], ...STATUSES.map((each) => [each, words(each)])];
  const onchange = (event) => filterBy({ status: event.target.value });
  return {
    title: "Runs",
    load: () => pages.load("v1/runs", { status, q }),
    draw: (page) => [
      heading(
        "Runs",
        "Jobs that carry on until they are done.",
        searchBox("Search runs", q, (q) => filterBy({ q })),
        select({ "aria-label": "Status", onchange }, options, status ?? ""),
        newRun(),
      ),
      page.data.length ? h("ul.card.list", page.data.map(entry)) : nothing(view.query),
      pages.draw(page),
    ],
  };
}
