// A list of approvals, to decide one by one or together.

import { get, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, count, words } from "../lib/format.js";
import { isRecord } from "../lib/json.js";
import { filterBy, runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { badge, button, checkbox, empty, folded, json, meta, notice, searchBox, select, time } from "../lib/widgets.js";
import { bulkButtons, decisionButtons } from "./buttons.js";
import { isOfEndedRun } from "./consequences.js";
import { decidedAs } from "./decisions.js";
import { argumentsView, KINDS, REQUESTS } from "./request.js";

const PAGE_SIZE = 25;
const MOST_AT_ONCE = 10_000;
const STATUSES = [
  ["pending", "Waiting"],
  ["decided", "Decided"],
  ["expired", "Expired"],
  ["void", "Withdrawn"],
];

function verdict({ kind, status, decision, decided_by, decided_at }) {
  if (status !== "decided") return h("div.row", badge(status, status === "void" ? "Withdrawn" : words(status)));
  return h("div.row", badge(decision, decidedAs({ kind, decision })), meta(`by ${decided_by}`, time(decided_at)));
}

function outcome(approval) {
  const { kind, args, answer, data, comment } = approval;
  return [
    verdict(approval),
    args && (kind === "tool" ? argumentsView(args) : folded("As it was edited", json(args))),
    data != null && (isRecord(data) ? argumentsView(data) : json(data)),
    [answer, comment].map((text) => text && h("p.prose", h("q", text))),
  ];
}

/** A card that has `ended` while it was shown keeps its size, so that nothing moves under the pointer. */
function decisionRow(approval, ended, after) {
  const buttons = may("approver") && h("div.row", { inert: Boolean(ended) }, decisionButtons(approval, after));
  return h("div.decision", buttons, ended && verdict(ended));
}

function approvalCard(approval, ended, tick, after) {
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
    { key: id, "data-ended": Boolean(ended) },
    h("div.title", tick, h("div", h("h2", title), facts)),
    body,
    status === "pending" &&
      isOfEndedRun(approval) &&
      notice("plain", `Its run has ended as ${approval.run_status}, and sends nothing more.`),
    status === "pending" ? decisionRow(approval, ended, after) : outcome(approval),
  );
}

let ticks = {}; // the `list` that they were made in, and what is `selected`; they outlast turning its page

export function approvalList(view, path) {
  const pages = pager(view, PAGE_SIZE);
  const status = view.query.status ?? "pending";
  const { kind, q, step, key } = view.query;
  const wanted = { status, kind, q, step, key, order: status === "pending" ? "oldest" : "newest" };
  const deciding = status === "pending" && may("approver");
  const list = JSON.stringify([path, wanted]);
  if (ticks.list !== list) ticks = { list, selected: new Map() };
  const { selected } = ticks;
  const shown = new Map(); // the requests that have waited on this page, by id
  const ended = new Map(); // how some of those have ended since
  let tidies = false;

  function choose(approvals, chosen) {
    for (const approval of approvals) {
      if (chosen) selected.set(approval.id, approval);
      else selected.delete(approval.id);
    }
    view.redraw();
  }

  async function load() {
    const isTidying = tidies;
    const page = await pages.load(path, wanted);
    if (status !== "pending") return page;
    const present = new Set(page.data.map(({ id }) => id));
    const missing = [...shown.keys()].filter((id) => !present.has(id) && !ended.has(id));
    const found = missing.length ? (await get("v1/approvals", { id: missing, limit: 1000 })).data : [];
    for (const id of missing) {
      const now = found.find((each) => each.id === id) ?? { status: "void" }; // its run has been deleted
      if (now.status !== "pending") ended.set(id, now);
    }
    // What is missing from the range of ids that this page covers has been decided meanwhile.
    const [first, last] = [Number(page.after ?? 0), Number(page.next ?? Infinity)];
    for (const id of selected.keys()) if (id > first && id <= last && !present.has(id)) selected.delete(id);
    if (isTidying) {
      tidies = false;
      shown.clear();
      ended.clear();
    }
    for (const approval of page.data) shown.set(approval.id, approval);
    return page;
  }

  function tidy() {
    tidies = true;
    view.refresh();
  }

  /** After the last open card, no other is being aimed at. */
  const afterOne = () => (shown.size - ended.size > 1 ? view.refresh() : tidy());

  function afterBulk() {
    selected.clear();
    tidy();
  }

  function bulkTools(page) {
    const all = page.data.length > 0 && page.data.every(({ id }) => selected.has(id));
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
      disabled: ended.has(approval.id),
      onchange: (event) => choose([approval], event.target.checked),
    });

  const card = (approval) => approvalCard(approval, ended.get(approval.id), deciding && tick(approval), afterOne);

  const nothing = () =>
    kind || q || key
      ? empty("table", "No request matches", "Try other words, or another kind.")
      : status === "pending"
        ? empty("check", "Nothing is waiting", "Actions, plans, pilots and questions that need a person appear here.")
        : empty("table", "Nothing here", "No request has ended this way.");

  function draw(page) {
    const cards = status === "pending" ? [...shown.values()] : page.data;
    const forAllRows = () => filterBy({ step: null, key: null });
    return h(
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
        key != null && button(`Only ${clip(key, 40)} ✕`, forAllRows, { title: "Show the requests of all rows" }),
        searchBox("Search requests", q, (q) => filterBy({ q })),
      ),
      cards.length > 0 &&
        status === "pending" &&
        h(
          "div.row.sticky",
          deciding ? bulkTools(page) : h("span.muted", "Deciding takes the approver role."),
          ended.size > 0 && button("Clear decided", tidy, { kind: "quiet" }),
        ),
      cards.length ? h("div.stack", cards.map(card)) : nothing(),
      pages.draw(page),
    );
  }

  return { load, draw };
}
