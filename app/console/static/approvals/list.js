// A list of approvals, to decide one by one or together.

import { getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, count, words } from "../lib/format.js";
import { isRecord } from "../lib/json.js";
import { filterBy, runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { badge, button, checkbox, empty, folded, json, meta, searchBox, select, time } from "../lib/widgets.js";
import { bulkButtons, decisionButtons } from "./buttons.js";
import { decidedAs } from "./deciding.js";
import { argumentsView, KINDS, REQUESTS } from "./request.js";

const PAGE_SIZE = 25;
const MOST_AT_ONCE = 10_000;
const STATUSES = [
  ["pending", "Waiting"],
  ["decided", "Decided"],
  ["expired", "Expired"],
  ["void", "Withdrawn"],
];

function outcome({ kind, status, decision, decided_by, decided_at, args, answer, data, comment }) {
  if (status !== "decided") return h("div.row", badge(status, status === "void" ? "Withdrawn" : words(status)));
  return [
    h("div.row", badge(decision, decidedAs({ kind, decision })), meta(`by ${decided_by}`, time(decided_at))),
    args && (kind === "tool" ? argumentsView(args) : folded("As it was edited", json(args))),
    data != null && (isRecord(data) ? argumentsView(data) : json(data)),
    [answer, comment].map((text) => text && h("p.prose", h("q", text))),
  ];
}

function approvalCard(approval, tick, after) {
  const { id, thread_id, goal, kind, status, step, key, request, created_at, expires_at } = approval;
  const [title, ...body] = REQUESTS[kind](request, thread_id);
  const facts = meta(
    h("a", { href: runLink(thread_id) }, clip(goal, 80)),
    thread_id,
    step && `step ${step}`,
    key !== step && key,
    time(created_at),
    status === "pending" && expires_at && ["expires ", time(expires_at)],
  );
  return h(
    "article.card.stack.approval",
    { key: id },
    h("div.title", tick, h("div", h("h2", title), facts)),
    body,
    status !== "pending" ? outcome(approval) : may("approver") && h("div.row", decisionButtons(approval, after)),
  );
}

export function approvalList(view, path) {
  const pages = pager(view, PAGE_SIZE);
  const status = view.query.status ?? "pending";
  const { kind, q } = view.query;
  const wanted = { status, kind, q, order: status === "pending" ? "oldest" : "newest" };
  const deciding = status === "pending" && may("approver");
  const selected = new Map();

  function choose(approvals, chosen) {
    for (const approval of approvals) {
      if (chosen) selected.set(approval.id, approval);
      else selected.delete(approval.id);
    }
    view.redraw();
  }

  async function load() {
    const page = await pages.load(path, wanted);
    // What is missing from the range of ids that this page covers has been decided meanwhile.
    const [first, last] = [Number(page.after ?? 0), Number(page.next ?? Infinity)];
    const present = new Set(page.data.map(({ id }) => id));
    for (const id of selected.keys()) if (id > first && id <= last && !present.has(id)) selected.delete(id);
    return page;
  }

  function afterBulk() {
    selected.clear();
    view.refresh();
  }

  function bulkTools(page) {
    const all = page.data.every(({ id }) => selected.has(id));
    const onchange = (event) =>
      event.target.checked ? choose(page.data, true) : choose([...selected.values()], false);
    const chooseEvery = async () => choose(await getAll(path, wanted, MOST_AT_ONCE), true);
    return [
      checkbox(selected.size ? `${count(selected.size)} selected` : "Select all", { checked: all, onchange }),
      all &&
        page.next &&
        selected.size === page.data.length &&
        button("Select the other pages too", chooseEvery, { kind: "quiet" }),
      selected.size > 0 && bulkButtons([...selected.values()], afterBulk),
    ];
  }

  const tick = (approval) =>
    h("input", {
      type: "checkbox",
      "aria-label": `Select request ${approval.id}`,
      checked: selected.has(approval.id),
      onchange: (event) => choose([approval], event.target.checked),
    });

  const card = (approval) => approvalCard(approval, deciding && tick(approval), view.refresh);

  const nothing = () =>
    kind || q
      ? empty("table", "No request matches", "Try other words, or another kind.")
      : status === "pending"
        ? empty("check", "Nothing is waiting", "Actions, plans, pilots and questions that need a person appear here.")
        : empty("table", "Nothing here", "No request has ended this way.");

  const draw = (page) =>
    h(
      "div.stack",
      h(
        "div.toolbar",
        select(
          { "aria-label": "Show", onchange: (event) => filterBy({ status: event.target.value }) },
          STATUSES,
          status,
        ),
        select(
          { "aria-label": "Kind", onchange: (event) => filterBy({ kind: event.target.value }) },
          [["", "Any kind"], ...Object.entries(KINDS).map(([each, noun]) => [each, `${words(noun)}s`])],
          kind ?? "",
        ),
        searchBox("Search requests", q, (q) => filterBy({ q })),
      ),
      page.data.length > 0 &&
        status === "pending" &&
        h("div.row.sticky", deciding ? bulkTools(page) : h("span.muted", "Deciding takes the approver role.")),
      page.data.length ? h("div.stack", page.data.map(card)) : nothing(),
      pages.draw(page),
    );

  return { load, draw };
}
