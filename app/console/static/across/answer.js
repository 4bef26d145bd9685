// An answer with all that it rests on: its cells, the rows that it could not rely on, its query and that query's rows.

import { editColumn, takesColumns } from "../edits/columns.js";
import { h } from "../lib/dom.js";
import { clip, count, plural, usageInWords } from "../lib/format.js";
import { here, runLink } from "../lib/links.js";
import { badge, button, closeButton, folded, meta, plainTable, time } from "../lib/widgets.js";
import { STATES, valueText } from "../review/cells.js";
import { columnInWords } from "../run/columns.js";

const ROWS_SHOWN = 200;
const ROW_FILTERS = { unread: { unread: true }, failed: { status: "failed" }, unfinished: {} };

function caveatLine(run, { step, field, kind, message }) {
  const href = runLink(run.thread_id, "results", { step, ...(ROW_FILTERS[kind] ?? { field, state: kind }) });
  return h("li.warning", message, " ", h("a", { href }, "See which"));
}

function citeLine(run, { step, key, field, value, state, quote, page, file }) {
  const { query } = here();
  const place = [file, page && `page ${page}`].filter(Boolean).join(", ");
  const isOpen = query.step === step && query.key === key && query.cell === field;
  return h(
    "li",
    h(
      "a",
      { href: runLink(run.thread_id, "results", { step, key, cell: field }), "aria-current": isOpen && "true" },
      `${clip(key, 60)}, ${field}: ${clip(valueText(value), 80)}`,
    ),
    badge(state, STATES[state][0]),
    h("span.muted.one-line", { title: quote }, quote && h("q", quote), place && ` ${place}`),
  );
}

function rowsTable(rows) {
  if (!rows.length) return h("p.muted", "The query gave no rows.");
  const columns = Object.keys(rows[0]);
  const line = (row) => columns.map((name) => h("td", { "data-label": name }, clip(valueText(row[name]), 300)));
  const body = rows.slice(0, ROWS_SHOWN).map((row) => h("tr", line(row)));
  return [
    plainTable(columns, body, "Rows of the answer"),
    rows.length > ROWS_SHOWN && h("small", `These are the first ${ROWS_SHOWN} of ${plural(rows.length, "row")}.`),
  ];
}

function offerLine(run, { step: stepId, field }, after) {
  const step = run.steps.find(({ id }) => id === stepId);
  const { name, type, description } = field;
  const add = () => editColumn(run, step, undefined, null, after, { name, type, description });
  return h(
    "div.spread",
    h("p.muted", columnInWords(field)),
    step && takesColumns(run, step) ? button("Add this column", add) : h("small", "An operator can add it."),
  );
}

/** Of a query alone, there are only `sql` and `rows`. */
export function answerCard(run, found, close, afterEdit) {
  const { question, answer, sql, rows, cites = [], more_cites, caveats = [], offer, usage, at } = found;
  const source = h("pre.json", { tabindex: 0 }, sql);
  const closer = closeButton("Close the answer", close);
  const cited = `It rests on ${plural(cites.length + more_cites, "cell")}`;
  return h(
    "section.card.answer",
    { key: question ?? sql, "aria-label": "Answer", "aria-live": "polite" },
    h("div.spread", h("p.value.prose", answer ?? `The query gave ${plural(rows.length, "row")}.`), closer),
    caveats.length > 0 &&
      h(
        "ul",
        caveats.map((caveat) => caveatLine(run, caveat)),
      ),
    offer && offerLine(run, offer, afterEdit),
    cites.length > 0 && [
      h("small", more_cites ? `${cited}, of which these are the first ${count(cites.length)}:` : `${cited}:`),
      h(
        "ul.cites",
        cites.map((cite) => citeLine(run, cite)),
      ),
    ],
    sql &&
      answer &&
      folded(`The query, and its ${plural(rows.length, "row")}`, h("div.stack.tight", source, rowsTable(rows))),
    !answer && [source, rows.length > 0 && rowsTable(rows)],
    usage && meta(clip(question, 200), ["answered ", time(at)], usageInWords(usage)),
  );
}
