// A step's items as a table. The server pages, filters and finds, so its size does not matter here.

import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { go, here, runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { empty, select } from "../lib/widgets.js";
import { openItem } from "./item.js";
import { itemTable } from "./table.js";
import { fieldsOf } from "./values.js";

const PAGE_SIZE = 50;
const STATUSES = ["succeeded", "failed", "waiting", "running", "pending", "skipped", "rejected"];

function filters(run, step, query) {
  const show = (changes) => go(runLink(run.thread_id, "results", { step: step.id, ...here().query, ...changes }));
  const statuses = STATUSES.filter((status) => step[status] || status === query.status);
  function onsubmit(event) {
    event.preventDefault();
    show({ key: new FormData(event.target).get("key") });
  }
  return h(
    "div.toolbar",
    select(
      { "aria-label": "Step", onchange: (event) => show({ step: event.target.value, status: null }) },
      run.steps.map(({ id }) => [id, `Step: ${id}`]),
      step.id,
    ),
    select(
      { "aria-label": "Status", onchange: (event) => show({ status: event.target.value }) },
      [
        ["", `All items (${count(step.total)})`],
        ...statuses.map((status) => [status, `${words(status)} (${count(step[status])})`]),
      ],
      query.status ?? "",
    ),
    h(
      "form",
      { role: "search", onsubmit },
      h("input", {
        name: "key",
        type: "search",
        value: query.key,
        placeholder: "Find by exact key",
        "aria-label": "Find by exact key",
      }),
    ),
  );
}

export function resultsTab(view, threadId) {
  const pages = pager(view, PAGE_SIZE);
  const { status, key } = view.query;
  const chosenStep = (run) => run.steps.find((step) => step.id === view.query.step) ?? run.steps[0];

  function draw(run, page) {
    if (!page) return empty("table", "No results yet", "They appear here as soon as the first step starts.");
    const step = chosenStep(run);
    const open = (item, name) => openItem(run, item, name, view);
    const nothing = () =>
      status || key
        ? empty("table", "No item matches", "A key must be typed in full, as the table shows it.")
        : empty("table", "No items yet", "This step has not started.");
    return [
      filters(run, step, view.query),
      page.data.length ? itemTable(page.data, fieldsOf(run, step.id), open) : nothing(),
      pages.draw(page, step[status ?? "total"]),
    ];
  }

  return {
    load: (run) =>
      run.steps.length > 0 && pages.load(`${runPath(threadId)}/items`, { step: chosenStep(run).id, status, key }),
    draw,
  };
}
