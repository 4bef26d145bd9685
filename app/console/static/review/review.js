// Going through a step's cells: which one is chosen, what can be done to it, and the keys for that.

import { changed, filterBy, go, here } from "../lib/links.js";
import { may } from "../lib/session.js";
import { toast } from "../lib/widgets.js";
import { cellOf, cellsIn, DOUBTFUL, REVIEWED, valuesOf } from "./cells.js";
import { correctionForm } from "./correction.js";
import { isFiltered, WANT_A_LOOK } from "./filters.js";
import { neighbour, nextWanted, wantedBy } from "./order.js";
import { cellPanel } from "./panel.js";
import { verdictsOn } from "./verdicts.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const WITHOUT_A_CELL = ["n", "u", "/"];
const MAY_BE_HELD = [...Object.keys(ARROWS), "j", "k"]; // these only move

const buttonAt = ({ key, cell }) =>
  [...document.querySelectorAll(".grid button.cell")].find(
    ({ dataset }) => dataset.key === key && dataset.cell === cell,
  );

function focusOn(place) {
  const found = place && buttonAt(place);
  found?.focus({ preventScroll: true });
  found?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** `rows` are the grid's: `now()` gives the run, the step, the page and its columns. */
export function review(view, rows) {
  const chosen = () => here().query;
  const verdicts = () => verdictsOn(rows.now().run.thread_id, rows.now().step.id);
  const wanted = () => wantedBy(view.query, rows.now());
  const isAt = ({ key, cell }) => !view.signal.aborted && chosen().key === key && chosen().cell === cell;
  const show = async (verdict) => rows.put(await rows.holdFor(verdict));
  let isBusy = false;

  /** Opening the panel is a step for Back. Moving within it is not. */
  function choose(place) {
    if (view.signal.aborted) return;
    if (panel.isEditing() && "key" in place) return toast("Save or discard your correction first.");
    // The step is named, since the one that is shown by default changes when another grows larger.
    const address = changed("key" in place ? { step: rows.now().step.id, cell: null, entry: null, ...place } : place);
    if (chosen().key == null) history.pushState(null, "", address);
    else history.replaceState(null, "", address);
    view.redraw();
    if (place.key != null) focusOn(place);
  }

  function close() {
    const place = chosen();
    choose({ key: null, pane: null });
    if (!panel.isEditing()) focusOn(place);
  }

  /** The address of the first wanted cell in the rows that `isNew` accepts, from the page at `address` on. */
  async function search(address, isNew) {
    while (!view.signal.aborted) {
      const found = await rows.fetchPage(address);
      const place = nextWanted(found.data.filter(isNew), rows.now().columns, wanted());
      if (place || !found.next) return place && { ...address, ...place };
      address = { ...address, after: found.next, skipped: (address.skipped ?? 0) + found.data.length };
    }
  }

  /** Past this page: the rows that have moved up into it, the later pages, and then from the top again. */
  async function beyond(from) {
    const { page, columns, step } = rows.now();
    const seen = new Set(page.data.map(({ key }) => key));
    const isUnseen = ({ key }) => !seen.has(key);
    const top = { after: null, skipped: null };
    const isNarrowed = view.query.state || view.query.field || view.query.audit || view.query.order;
    let later = null;
    if (isNarrowed) later = await search({ after: page.after, skipped: page.skipped }, isUnseen);
    else if (cellsIn(step, DOUBTFUL)) later = await search({ ...top, state: WANT_A_LOOK }, isUnseen);
    if (!isAt(from)) return; // the person has moved on during the search
    if (later) return go(changed(later));

    const onEarlierPage = isNarrowed && page.after && (await search(top, isUnseen));
    const above = onEarlierPage || nextWanted(page.data, columns, wanted());
    if (!isAt(from)) return;
    if (!above) {
      const isPartial = isFiltered({ ...view.query, state: view.query.state !== WANT_A_LOOK && view.query.state });
      toast(`There are no more cells to look at${isPartial ? " in the rows that the filters show" : ""}.`);
      if (view.query.state === WANT_A_LOOK) filterBy({ state: null, field: null });
    } else if (above.key === from.key && above.cell === from.cell) toast("This is the only cell left to look at.");
    else {
      toast("That was the last one. This is the first that is still open.");
      if (onEarlierPage) go(changed(above));
      else choose(above);
    }
  }

  function walk(direction, from = chosen()) {
    const { page, columns } = rows.now();
    const place = nextWanted(page.data, columns, wanted(), from, direction);
    if (place || panel.isEditing()) return choose(place ?? from);
    return direction > 0 ? beyond(from) : toast("This is the first such cell on the page.");
  }

  /** Gives a verdict on a cell, and goes on to the next if Next would have led to this one. */
  async function judge(item, cell, verdict) {
    const wasWanted = wanted()(item, cell); // asked first, since the verdict takes the cell off an audit's open ones
    await show(verdict());
    const place = { key: item.key, cell };
    if (!isAt(place)) return; // the person has moved on already
    return wasWanted ? walk(1, place) : focusOn(place);
  }

  /** One at a time, so that a key pressed twice cannot confirm a cell or an entry that nobody has seen. */
  const alone = (work) => async () => {
    if (isBusy) return;
    isBusy = true;
    try {
      await work();
    } catch (error) {
      toast(error.message, "bad");
      rows.reload();
    } finally {
      isBusy = false;
    }
  };

  const onCell = (work) =>
    alone(() => {
      const [item, { cell }] = [rows.item(chosen().key), chosen()];
      if (may("reviewer") && !panel.isEditing() && item && valuesOf(item).has(cell)) return work(item, cell);
    });

  function edit(item, cell) {
    const { correct, fetchItem } = verdicts(); // of this step, whichever is shown by the time it is saved
    function stop() {
      panel.edit(null);
      focusOn(chosen());
    }
    const save = (seen, value, reasons) =>
      judge(item, cell, async () => {
        const after = await correct(seen, cell, value, reasons);
        panel.edit(null);
        return after;
      });
    async function latest() {
      const found = await fetchItem(item.key);
      if (found) rows.put(found);
      return found;
    }
    panel.edit(correctionForm(rows.now().run, item, cell, { save, latest, close: stop }));
  }

  async function undo() {
    if (!may("reviewer") || panel.isEditing()) return;
    if (!verdicts().canUndo()) return toast("There is nothing to undo.");
    const { place, item } = await rows.holdFor(verdicts().undo());
    if (item) rows.put(item);
    else rows.reload();
    if (!isAt(place)) choose(place);
    toast("Undone.");
  }

  const actions = {
    choose,
    close,
    next: alone(() => walk(1)),
    previous: alone(() => walk(-1)),
    confirm: onCell(async (item, cell) => {
      const { state, value } = cellOf(item, cell);
      if (!REVIEWED.includes(state) || Array.isArray(value))
        await judge(item, cell, () => verdicts().confirm(item, cell));
    }),
    edit: onCell(edit),
    pick: (key) => onCell((item, cell) => judge(item, cell, () => verdicts().correct(item, cell, key)))(),
    revert: onCell((item, cell) => show(verdicts().revert(item, cell))),
    restore: (at) => onCell((item, cell) => show(verdicts().restore(item, cell, at)))(),
    undo: alone(undo),
    canUndo: () => verdicts().canUndo(),
    remember: (undoing) => verdicts().remember(undoing),
    alone,
    refresh: rows.reload,
  };
  const panel = cellPanel(view, actions);

  function move(arrow) {
    const { page, columns } = rows.now();
    if (chosen().key != null) return choose(neighbour(page.data, columns, chosen(), arrow) ?? chosen());
    focusOn(neighbour(page.data, columns, document.activeElement.dataset, arrow));
  }

  const KEYS = {
    n: actions.next,
    p: actions.previous,
    c: actions.confirm,
    e: actions.edit,
    u: actions.undo,
    o: () => choose({ pane: chosen().pane === "page" ? null : "page" }),
    "/": () => document.querySelector("main [role=search] input").focus(),
    Escape: close,
  };

  /** What a key does, if anything. */
  function workFor(key, target) {
    const isOpen = chosen().key != null;
    const inList = panel.listWork(key, target);
    if (inList) return inList;
    const isInGrid = target.closest(".grid tbody") || (isOpen && target.matches("body, main"));
    if (ARROWS[key]) return isInGrid && (() => move(ARROWS[key]));
    return (isOpen || WITHOUT_A_CELL.includes(key)) && KEYS[key];
  }

  function onkeydown(event) {
    const isElsewhere = event.target.closest("input, textarea, select, dialog, .editing") || event.defaultPrevented;
    if (!rows.now() || isElsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const work = workFor(key, event.target);
    if (!work) return;
    if (!event.repeat || MAY_BE_HELD.includes(key)) work();
    event.preventDefault();
  }
  document.addEventListener("keydown", onkeydown, { signal: view.signal });

  let hasArrived = false;
  function draw() {
    panel.draw(rows.now().run, rows.item(chosen().key), chosen());
    if (!hasArrived && chosen().key != null)
      queueMicrotask(() => document.activeElement.matches("input") || focusOn(chosen()));
    hasArrived = true;
  }

  return { draw, choose, next: actions.next };
}
