// Going through one list in the panel: which row is chosen, what can be done to it, and the keys for that.
// Each request names its entry and the value that was seen, so colleagues can work on other rows meanwhile.

import { get, runPath, save, send } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { randomWord } from "../lib/format.js";
import { here } from "../lib/links.js";
import { may, session } from "../lib/session.js";
import { badge, button, folded, keyed, meta, notice, toast } from "../lib/widgets.js";
import { cellOf, REVIEWED, stateInWords, valueText } from "../review/cells.js";
import { entryForm } from "./form.js";
import { doubtfulIn, rowsOf, tableOf, tallyOf, valuesIn } from "./rows.js";

/**
 * The edit that takes this one back, unless a colleague has changed the entry since.
 * What a colleague had said of the `row` before returns under their name. `rows` are the list after the edit.
 */
function oppositeOf(edit, row, rows) {
  const { id } = edit;
  const was = edit.value ?? edit.was ?? row.quote; // a gap has only its line
  if (!REVIEWED.includes(row?.state) || row.id !== id) return { op: "revert", id, was };
  const wasAdded = row.state === "corrected" && row.claimed == null; // removing it leaves nothing to restore
  const leftAGap = rows.some((each) => each.id === id && each.state === "gap");
  if (edit.op === "remove" && wasAdded) return { op: leftAGap ? "fill" : "add", id, value: row.value };
  if (edit.op === "remove" || row.by !== session.me.name) return { op: "restore", id, was };
  return { op: "change", id, value: row.value, was };
}

/** `panel` has the review's actions. It can also `show` the passage, and `edit` in a form. */
export function listPane(run, { step, key }, field, panel) {
  const element = h("div.entries");
  const path = runPath(run.thread_id);
  let list = null; // the entries and gaps, as they were last loaded
  let rows = [];
  let chosen = null;
  let cell = null;
  let seen = null; // the cell for which the list was last loaded
  let followed; // the entry of the address that has been gone to
  let loads = 0;
  let isSubmitting = false;

  /** The entry that the address names, until it has been gone to. */
  function asked() {
    const { entry } = here().query;
    return entry !== followed && rows.find(({ number }) => String(number) === entry);
  }

  function followAddress() {
    const row = asked();
    if (!row) return;
    followed = here().query.entry;
    choose(row);
  }

  async function load() {
    const mine = ++loads;
    const found = await get(`${path}/entries`, { step, key, field: field.name });
    if (mine !== loads) return;
    const at = rows.indexOf(chosen);
    [list, rows] = [found, rowsOf(found)];
    if (!element.isConnected) return;
    if (asked()) return followAddress();
    const same = rows.find(({ id }) => id === chosen?.id);
    if (!same && !panel.isEditing())
      return choose(at < 0 ? (doubtfulIn(rows)[0] ?? rows[0]) : rows[Math.min(at, rows.length - 1)]);
    chosen = same ?? chosen;
    draw();
  }

  const proof = () => (chosen?.start == null || chosen.kind === "sum" ? null : { ...chosen, values: valuesIn(chosen) });

  function choose(row) {
    if (panel.isEditing()) return toast("Save or discard your entry first.");
    chosen = row;
    draw();
    scroll();
    if (element.contains(document.activeElement)) focus();
    panel.show();
  }

  const scroll = () => element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  const focus = () => element.querySelector("[aria-current] button")?.focus({ preventScroll: true });

  function walk(direction) {
    const doubtful = doubtfulIn(rows);
    const at = doubtful.indexOf(chosen);
    const row = at < 0 && direction < 0 ? null : doubtful[at + direction];
    return row ? choose(row) : direction > 0 ? panel.next() : panel.previous();
  }

  /** No other load may show the edit first: the list would look ready while its keys are still ignored. */
  async function submit(edit) {
    isSubmitting = true;
    loads++;
    try {
      await send("PATCH", `${path}/items`, { step, key, entries: { [field.name]: [edit] } });
    } finally {
      await load().finally(() => (isSubmitting = false));
      panel.refresh();
    }
  }

  async function undo(opposite) {
    await submit(opposite);
    const row = rows.find(({ id }) => id === opposite.id);
    if (element.isConnected) choose(row ?? chosen);
    return { place: { key, cell: field.name, entry: row?.number } };
  }

  /** After a verdict on a doubtful row, on to the next one. */
  async function judge(edit, row = chosen) {
    const doubtful = doubtfulIn(rows);
    const later = doubtful.includes(row) ? doubtful.slice(doubtful.indexOf(row) + 1) : [];
    await submit(edit);
    const opposite = oppositeOf(edit, row, rows);
    panel.remember(() => undo(opposite));
    if (!element.isConnected) return; // the person has moved on, and may be typing in another cell's form
    panel.edit(null);
    const open = new Map(doubtfulIn(rows).map((each) => [each.id, each]));
    const next = open.get(later.find((each) => open.has(each.id))?.id);
    choose(next ?? rows.find(({ id }) => id === edit.id) ?? (rows.includes(chosen) ? chosen : rows[0]));
    focus();
  }

  /** `editOf(typed, row)` is given the row as the person last saw it: when the form opened, or in a refusal. */
  function enter(title, value, editOf) {
    let row = chosen;
    function close() {
      panel.edit(null);
      focus();
    }
    async function saveEntry(typed) {
      const edit = editOf(typed, row);
      try {
        await judge(edit, row);
      } catch (error) {
        const now = error.status === 409 && edit.op !== "add" && rows.find(({ id }) => id === edit.id);
        if (!now || now.state === "gap") throw error;
        row = now;
        throw new Error(`${error.message} Save again to replace that with yours.`);
      }
    }
    panel.edit(entryForm(field, value, title, { save: saveEntry, close }));
    scroll(); // the table has made room for the form
  }

  const asReviewer = (work) => panel.alone(() => list && !panel.isEditing() && may("reviewer") && work());
  const isGap = () => chosen?.state === "gap";
  const canConfirm = () => chosen && !isGap() && !REVIEWED.includes(chosen.state);
  const add = asReviewer(() => {
    const after = chosen && !isGap() ? chosen.id : undefined;
    const id = randomWord() + randomWord(); // saved again after a lost answer, it is still one entry
    enter("A new entry", null, (value) => ({ op: "add", id, value, after }));
  });
  const confirm = asReviewer(() => canConfirm() && judge({ op: "confirm", id: chosen.id, was: chosen.value }));
  const remove = asReviewer(
    () => chosen && judge({ op: isGap() ? "dismiss" : "remove", id: chosen.id, was: chosen.value }),
  );
  const edit = asReviewer(() => {
    if (!chosen || chosen.kind === "sum") return toast("Correct an entry or the total, or add what is missing.");
    const editOf = (value, { id, state, value: was }) => ({ op: state === "gap" ? "fill" : "change", id, value, was });
    enter(isGap() ? "The entry for this line" : `Entry ${chosen.number ?? ""}`, chosen.value, editOf);
  });
  const revert = ({ id, value }) => asReviewer(() => submit({ op: "revert", id, was: value }));

  function tools() {
    const download = () =>
      save(`${path}/table`, { step: `${step}.${field.name}`, format: "xlsx" }, `${field.name}.xlsx`);
    return h(
      "div.row",
      may("reviewer") && [
        canConfirm() && keyed("Confirm entry", "C", confirm, { kind: "primary" }),
        chosen && chosen.kind !== "sum" && keyed(isGap() ? "Fill gap" : "Correct entry", "E", edit),
        chosen && keyed(isGap() ? "Dismiss gap" : "Remove", "X", remove),
        keyed("Add", "A", add),
        chosen?.by && button("Take back", revert(chosen), { kind: "quiet" }),
      ],
      button("Download for all rows", download, { kind: "quiet" }),
    );
  }

  function draw() {
    const dropped = ({ id, verdict, value, by }) =>
      h(
        "li.spread",
        { key: id },
        h("span", `${valueText(value)} (${verdict} by ${by})`),
        may("reviewer") && button("Put back", revert({ id, value }), { kind: "quiet" }),
      );
    patch(
      element,
      h(
        "div.spread",
        h("h3.one-line", field.name),
        list && meta(...tallyOf(rows)),
        badge(cell.state, stateInWords(cell)),
      ),
      list ? [rows.length > 0 && tableOf(field, rows, chosen, choose), tools()] : h("p.loading", "Loading…"),
      list?.dropped.length > 0 && folded("Removed and dismissed", h("ul.capped", list.dropped.map(dropped))),
    );
  }

  const move = (by) => () => rows.length && choose(rows[rows.indexOf(chosen) + by] ?? chosen);
  const KEYS = { n: () => walk(1), p: () => walk(-1), j: move(1), k: move(-1), c: confirm, e: edit, x: remove, a: add };

  return {
    element,
    proof,
    /** What a key does here, if anything. The arrows are the grid's unless the focus is in the list. */
    workFor(pressed, target) {
      if (element.contains(target) && /^Arrow(Up|Down)$/.test(pressed)) return move(pressed === "ArrowUp" ? -1 : 1);
      return KEYS[pressed] && (list ? KEYS[pressed] : () => {});
    },
    /** Loads the entries again if the item's cell has changed. */
    update(item) {
      cell = cellOf(item, field.name);
      const now = JSON.stringify([cell, item.gaps]);
      if (now !== seen && !isSubmitting) {
        seen = now;
        load().catch((error) => {
          seen = null; // the next update tries again
          patch(element, notice("bad", error.message));
        });
      }
      if (asked()) queueMicrotask(followAddress);
      draw();
    },
  };
}
