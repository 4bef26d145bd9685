// The list of jobs, each with its forks below it.

import { h } from "../lib/dom.js";
import { clip, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { filterBy } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { empty, heading, searchBox, select, time } from "../lib/widgets.js";
import { runEntry, waitsInWords } from "../run/entry.js";

const STATUSES = ["queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"];

const newRun = () =>
  may("operator") && h("a.button", { href: "#/new", "data-kind": "primary" }, icon("plus"), "New job");

const entry = (run, isFork) =>
  runEntry(run, {
    title: clip(run.goal, 300),
    details: [
      run.forked_from && `fork of ${run.forked_from}`,
      run.created_by,
      ["changed ", time(run.changed_at ?? run.created_at)],
      run.revision > 1 && `revision ${run.revision}`,
      run.schedule && "runs by the clock",
    ],
    usage: run.total_usage,
    waits: waitsInWords(run),
    isFork,
  });

function entries(runs) {
  const byId = new Map(runs.map((run) => [run.thread_id, run]));
  const forks = new Set(runs.flatMap((run) => run.forks));
  const family = (run, isFork) => [
    entry(run, isFork),
    run.forks.map((id) => byId.has(id) && family(byId.get(id), true)),
  ];
  return runs.filter((run) => !forks.has(run.thread_id)).map((run) => family(run, false));
}

function nothing({ status, q }) {
  if (q) return empty("table", "No job matches", "The search looks at goals, ids and who started each job.");
  if (status) return empty("table", `No job is ${status}`, "Choose another status to see the others.");
  return empty(
    "plan",
    "No jobs yet",
    "Give Perdure a goal and some files. It plans the work, and carries on through crashes and restarts.",
  );
}

export function runsPage(view) {
  const pages = pager(view, 25);
  const { status, q } = view.query;
  const options = [["", "Any status"], ...STATUSES.map((each) => [each, words(each)])];
  const onchange = (event) => filterBy({ status: event.target.value });
  return {
    title: "Jobs",
    load: () => pages.load("v1/runs", { status, q, families: !status && !q }),
    draw: (page) => [
      heading(
        "Jobs",
        "Each keeps its name and its table, through every edit.",
        searchBox("Search jobs", q, (q) => filterBy({ q })),
        select({ "aria-label": "Status", onchange }, options, status ?? ""),
        newRun(),
      ),
      page.data.length ? h("ul.card.list", entries(page.data)) : nothing(view.query),
      pages.draw(page),
    ],
  };
}
