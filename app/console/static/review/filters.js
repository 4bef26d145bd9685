// Narrowing the grid: by step, status, words, state and value. Each choice is part of the address.

import { get, runPath } from "../lib/api.js";
import { openDialog } from "../lib/dialogs.js";
import { h, patch } from "../lib/dom.js";
import { clip, count, words } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { filterBy, go, runLink } from "../lib/links.js";
import { closeButton, notice, searchBox, select } from "../lib/widgets.js";
import { cellsIn, DOUBTFUL, fieldOf, notWhollyRead, STATES, valueText } from "./cells.js";

const STATUSES = ["succeeded", "failed", "waiting", "running", "pending", "skipped", "rejected"];
export const WANT_A_LOOK = DOUBTFUL.join(",");

/** The part of an address that the API's routes take. */
export const filtersOf = ({ status, state, field, value, q, sort, unread, gaps, audit, order }) => ({
  status,
  state,
  field,
  value,
  q,
  sort,
  unread,
  gaps,
  audit,
  order,
});

export const isFiltered = (query) => Object.values({ ...filtersOf(query), sort: null, order: null }).some(Boolean);

const stateLabel = (state) => (state === WANT_A_LOOK ? "Want a look" : (STATES[state]?.[0] ?? state));

export const chip = (label, number, pressed, onclick, state) =>
  h(
    "button.chip",
    { key: label, type: "button", "aria-pressed": String(pressed), "data-state": state, onclick },
    h("span.one-line", label),
    number != null && [" ", h("span.muted", count(number))],
  );

export function pickers(run, step, query) {
  const statuses = STATUSES.filter((status) => step[status] || status === query.status);
  return [
    searchBox("Search rows", query.q, (q) => filterBy({ q })),
    run.steps.length > 1 &&
      select(
        {
          key: "step",
          "aria-label": "Step",
          onchange: (event) => go(runLink(run.thread_id, "results", { step: event.target.value })),
        },
        run.steps.map(({ id }) => [id, `Step: ${id}`]),
        step.id,
      ),
    select(
      { "aria-label": "Status", onchange: (event) => filterBy({ status: event.target.value }) },
      [
        ["", `All rows (${count(step.total)})`],
        ...statuses.map((status) => [status, `${words(status)} (${count(step[status])})`]),
      ],
      query.status ?? "",
    ),
  ];
}

/** The step's cells by state, and whatever else narrows the grid. */
export function chips(step, { state, field, value, unread, gaps, order }) {
  function ofState(wanted, number) {
    const pressed = state === wanted && !field;
    const onclick = () => filterBy({ state: pressed ? null : wanted, field: null, value: null });
    return (number > 0 || pressed) && chip(stateLabel(wanted), number, pressed, onclick, wanted in STATES && wanted);
  }
  const ofColumn = `${field}: ${[state && stateLabel(state), value && clip(value, 60)].filter(Boolean).join(", ")} ✕`;
  return [
    field && chip(ofColumn, null, true, () => filterBy({ field: null, value: null, state: null })),
    step.total > 1 &&
      cellsIn(step, Object.keys(STATES)) > 0 &&
      chip("Likeliest mistakes first", null, Boolean(order), () =>
        filterBy({ order: order ? null : "doubt", sort: null }),
      ),
    ofState(WANT_A_LOOK, cellsIn(step, DOUBTFUL)),
    Object.keys(STATES).map((each) => ofState(each, cellsIn(step, [each]))),
    (notWhollyRead(step) > 0 || unread) &&
      chip("Not wholly read", notWhollyRead(step), Boolean(unread), () => filterBy({ unread: unread ? null : true })),
    (step.gaps > 0 || gaps) &&
      chip("With gaps", step.gaps, Boolean(gaps), () => filterBy({ gaps: gaps ? null : true })),
  ];
}

/** One column's states and most frequent values, counted over the whole step. `more` are further buttons. */
export async function openColumnFilter(run, step, name, more) {
  const counted = h("div.stack", h("p.muted", "Counting…"));
  const close = closeButton("Close", () => dialog.close());
  function choose(changes) {
    dialog.close();
    filterBy({ field: name, state: null, value: null, ...changes });
  }
  const exact = searchBox("Exactly this value", null, (value) => value && choose({ value }));
  const { choices } = fieldOf(run, step.id, name) ?? {};
  const options = Array.isArray(choices) ? choices.map((value) => h("option", { value })) : [];
  exact.append(h("datalist", { id: "choices" }, options));
  exact.elements.q.setAttribute("list", "choices");
  const content = h("div.stack", h("div.spread", h("h2.one-line", name), more, close), counted, exact);
  const dialog = openDialog("dialog.modal", `Filter ${name}`, content);
  try {
    const facets = await get(`${runPath(run.thread_id)}/facets`, { step: step.id, field: name });
    const [{ states, values }] = facets.data;
    const ofState = (state) =>
      states[state] && chip(stateLabel(state), states[state], false, () => choose({ state }), state);
    const ofValue = ({ value, count }) =>
      value !== "" && chip(clip(valueText(value), 80), count, false, () => choose({ value: asText(value) }));
    patch(
      counted,
      h("div.row", Object.keys(STATES).map(ofState)),
      values.length > 0 && [h("h3", "Most frequent values"), h("div.row", values.map(ofValue))],
    );
  } catch (error) {
    patch(counted, notice("bad", error.message));
  }
}
