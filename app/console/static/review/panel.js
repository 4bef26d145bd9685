// The chosen cell beside the grid, over its passage, its page, its whole row or its calls.
// It stands outside what is redrawn, so that an update moves neither what is being typed nor what is being read.

import { isLink, linkView, showCandidates } from "../across/links.js";
import { memberPicker, membersOf } from "../across/members.js";
import { h, patch } from "../lib/dom.js";
import { here } from "../lib/links.js";
import { live } from "../lib/live.js";
import { may } from "../lib/session.js";
import { bullets, button, closeButton, keyed, notice } from "../lib/widgets.js";
import { listPane } from "../lists/pane.js";
import { isAgent } from "../run/messages.js";
import { callsPart } from "./calls.js";
import { cellOf, fieldOf, REVIEWED, shownValue, valuesOf, valueText } from "./cells.js";
import { cellView, firstProof, itemView, rowView } from "./details.js";
import { hasPages, loadDocument, showOnPage, showPassage } from "./document.js";
import { historyPart } from "./history.js";
import { transcriptPart } from "./transcript.js";

/** `actions` are the review's. The panel is in the page for as long as `draw` is given a key. */
export function cellPanel(view, actions) {
  const [head, listed, top, editing, tools, member, source] = [
    "div.spread",
    "div.listed",
    "div.stack.tight.top-of",
    "div.editing",
    "div.stack.tight",
    "div.member",
    "div.source",
  ].map((selector) => h(selector));
  const element = h("aside.panel", { "aria-label": "Chosen cell" }, head, listed, top, editing, tools, member, source);
  let list = null; // the pane of the chosen cell, if that is a list
  let showChosen = () => {};
  let place = null; // the key and cell that were last drawn
  let sourceId = null; // what `source` shows; it is filled anew only when this changes
  let leaving = new AbortController(); // ends the work for what `source` shows
  let loaded = {}; // the last document, with the `id` of what it was loaded for

  function close() {
    leaving.abort();
    place = sourceId = list = null;
    element.remove();
  }
  view.signal.addEventListener("abort", close);

  function documentOf(run, item) {
    const id = JSON.stringify([item.step, item.key, item.file, item.status, run.revision]);
    if (loaded.id !== id) loaded = { id, loading: loadDocument(run, item) };
    loaded.loading.catch(() => (loaded = {})); // whoever waits for it shows the error
    return loaded.loading;
  }

  const chosenField = (item, { cell } = here().query) => (Object.hasOwn(item.cells, cell) ? cell : undefined);

  function showSource(run, item, cell, pane, proof = list ? list.proof() : firstProof(cell), file = proof?.file) {
    const members = ["page", "passage"].includes(pane) ? membersOf(run, item) : [];
    const open = (other) =>
      showSource(run, item, cell, pane, cell?.proofs.find((each) => each.file === other) ?? null, other);
    if (members.length) item = { ...item, file: file ?? members[0] };
    patch(member, members.length > 0 && memberPicker(members, item.file, open));
    leaving.abort();
    leaving = new AbortController();
    source.replaceChildren(h("p.loading", "Loading…"));
    const sought =
      !list && cell?.state === "unproven" && (cell.proofs.find((each) => each.flag)?.claimed ?? cell.claimed);
    if (pane === "candidates") showCandidates(source, run, item, cell, actions.pick, leaving.signal);
    if (pane === "calls") live(source, leaving.signal, (part) => callsPart(part, run, item.step, item.key));
    if (pane === "history")
      live(source, leaving.signal, (part) => historyPart(part, run, item, chosenField(item), actions.restore));
    if (pane === "transcript") live(source, leaving.signal, (part) => transcriptPart(part, run, item));
    if (pane === "page") {
      const marked = proof && { values: [shownValue(cell)].flat(), ...proof };
      showOnPage(source, documentOf(run, item), run, item, marked, leaving.signal);
    }
    if (pane === "passage")
      showPassage(source, documentOf(run, item), proof, sought && valueText(sought), leaving.signal);
  }

  function listOf(run, item, field) {
    return listPane(run, item, field, { ...actions, edit, isEditing, show: () => showChosen() });
  }

  function cellTools(cell) {
    if (list)
      return [
        cell.state !== "confirmed" && button("Confirm the whole list", actions.confirm, { kind: "quiet" }),
        cell.by && button("Give back to the model", actions.revert, { kind: "quiet" }),
      ];
    return [
      !REVIEWED.includes(cell.state) && keyed("Confirm", "C", actions.confirm, { kind: "primary" }),
      keyed("Correct", "E", actions.edit),
      REVIEWED.includes(cell.state) && button("Give back to the model", actions.revert),
    ];
  }

  /** What a pane that does not update itself was drawn from. An edit may replace the file, and a new answer the quote. */
  function basisOf(pane, run, cell) {
    if (pane === "candidates") return [cell.state, cell.value];
    return ["page", "passage"].includes(pane) && [run.revision, !list && firstProof(cell)?.quote];
  }

  function draw(run, item, { key, cell: name, pane: wanted }) {
    if (key == null) return close();
    if (!element.isConnected) document.body.append(element);
    if (place !== JSON.stringify([key, name])) [editing, listed].forEach((region) => region.replaceChildren());
    const field = item && Object.hasOwn(item.cells, name) && fieldOf(run, item.step, name);
    if (field?.type !== "list" || cellOf(item, name).proofs[0]?.flag === "outdated") listed.replaceChildren();
    else if (!list || !listed.hasChildNodes()) listed.replaceChildren((list = listOf(run, item, field)).element);
    if (listed.hasChildNodes()) list.update(item);
    else list = null;
    place = JSON.stringify([key, name]);
    patch(
      head,
      h("h2.one-line", { title: key }, key),
      keyed("Previous", "P", actions.previous, { kind: "quiet" }),
      keyed("Next", "N", actions.next, { kind: "quiet" }),
      closeButton("Close", actions.close),
    );
    if (!item) {
      patch(top, notice("warn", "The step has no such row at present. It may be being made again."));
      sourceId = null;
      return [tools, member, source].forEach((region) => patch(region));
    }
    const cell = valuesOf(item).has(name) ? cellOf(item, name) : null;
    const hasAgent = isAgent(run.steps.find(({ id }) => id === item.step));
    const links = cell && isLink(run, item, name);
    const panes = {
      ...(links && { candidates: "Candidates" }),
      ...(hasAgent && { transcript: "Transcript" }),
      passage: "Passage",
      ...([key, ...membersOf(run, item)].some(hasPages) && { page: "Original page" }),
      row: "Whole row",
      history: "History",
      calls: "Calls",
    };
    const usual = links ? "candidates" : cell || !valuesOf(item).size ? "passage" : "row";
    const pane = Object.hasOwn(panes, wanted) ? wanted : hasAgent && !cell?.proofs.length ? "transcript" : usual;
    function show(proof) {
      if (pane !== "page") actions.choose({ pane: "passage" });
      showSource(run, item, cell, pane === "page" ? pane : "passage", proof);
    }
    const unread =
      item.unread?.length > 0 &&
      h(
        "div.warning",
        "The model was not given:",
        bullets(item.unread.map(({ part, reason }) => `${part}: ${reason}`)),
      );
    const asked = fieldOf(run, item.step, name)?.description;
    showChosen = () => ["page", "passage"].includes(pane) && showSource(run, item, cell, pane);
    patch(
      top,
      links
        ? linkView(cell, name, actions)
        : !list && (cell ? cellView(cell, name, asked, show) : itemView(run, item, actions)),
      unread,
    );
    const tab = ([each, label]) =>
      h(
        "button",
        {
          key: each,
          type: "button",
          "aria-current": each === pane && "page",
          onclick: () => actions.choose({ pane: each }),
        },
        label,
      );
    patch(
      tools,
      may("reviewer") &&
        h(
          "div.row.verdicts",
          cell && cellTools(cell),
          actions.canUndo() && keyed("Undo", "U", actions.undo, { kind: "quiet" }),
        ),
      h("nav.tabs", { "aria-label": "Beside the cell" }, Object.entries(panes).map(tab)),
    );
    const shownId = JSON.stringify([place, pane, basisOf(pane, run, cell)]);
    if (sourceId !== shownId) showSource(run, item, cell, pane);
    sourceId = shownId;
    if (pane === "row") patch(source, rowView(item, actions));
  }

  function edit(content) {
    editing.replaceChildren(...(content ? [content] : []));
    const first = content?.querySelector("input, textarea, select, button");
    first?.focus();
    first?.select?.();
  }

  const isEditing = () => element.isConnected && editing.hasChildNodes();

  return { draw, edit, isEditing, listWork: (key, target) => list?.workFor(key, target) };
}
