// A step's items as the review grid. The server pages, filters and sorts, so their number does not matter here.

import { questions } from "../across/questions.js";
import { accuracyView, auditButton, improvementTools, loadAccuracy } from "../audit/accuracy.js";
import { editColumn, removeColumn, takesColumns } from "../edits/columns.js";
import { openInputs, removeRows } from "../edits/rows.js";
import { trialNotice } from "../edits/trial.js";
import { get, getAll, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { go, here, runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { button, empty } from "../lib/widgets.js";
import { entryGrid, listChips, listShown } from "../lists/entry-grid.js";
import { cellsIn, DOUBTFUL, fieldOf } from "../review/cells.js";
import { exportRows } from "../review/export.js";
import { chips, filtersOf, isFiltered, openColumnFilter, pickers, WANT_A_LOOK } from "../review/filters.js";
import { columnsShown, grid } from "../review/grid.js";
import { review } from "../review/review.js";
import { isAgent, messageAll } from "./messages.js";
import { hasEnded, isUnfinished, mainStep } from "./status.js";

const PAGE_SIZE = 50;
const MOST_REMOVED = 10_000;
const KEPT_MS = 5000; // a page is loaded again after this, or sooner if the step's counts change
const REST_FACTOR = 10; // but never sooner than this many times its last load took, unless the step has just ended

export function resultsTab(view, threadId) {
  const pages = pager(view, PAGE_SIZE);
  const path = `${runPath(threadId)}/items`;
  const asked = (step) => ({ step: step.id, ...filtersOf(view.query) });
  let kept; // the page as it was last loaded
  let now; // the run, step, page and columns that were last drawn
  let aside = null; // the chosen item, where the page does not have it
  let edits = 0;
  let unanswered = 0; // verdicts on their way

  function reload() {
    edits++;
    view.refresh();
  }

  const rows = {
    now: () => now,
    item: (key) => [...now.page.data, aside].find((item) => item?.key === key),
    fetchPage: ({ skipped, ...changes }) => get(path, { ...asked(now.step), ...changes, limit: PAGE_SIZE }),
    reload,
    put(item) {
      kept.page.data = kept.page.data.map((each) => (each.key === item.key ? item : each));
      aside = item;
      view.redraw();
      reload();
    },
    /** Keeps the rows still until `request` is answered. Keys are ignored that long, so it must not look done sooner. */
    async holdFor(request) {
      unanswered++;
      try {
        return await request;
      } finally {
        unanswered--;
      }
    },
  };
  const reviewing = review(view, rows);
  const asking = questions(view, threadId);

  function isDue(step, version) {
    if (kept?.stepId !== step.id || kept.edits !== edits) return true;
    const age = Date.now() - kept.at;
    const mayLoad = age > REST_FACTOR * kept.took || (kept.isUnfinished && !isUnfinished(step.status));
    return mayLoad && (kept.version !== version || age > KEPT_MS);
  }

  async function loadPage(run, step) {
    const version = JSON.stringify([run.revision, step]);
    if (!isDue(step, version)) return;
    const [began, editsBefore, { key }] = [Date.now(), edits, here().query];
    const [page, found, accuracy] = await Promise.all([
      pages.load(path, { ...asked(step), count: true }),
      key != null && get(path, { step: step.id, key }),
      loadAccuracy(threadId, step, view.query.audit),
    ]);
    // A page that was asked for before the latest edit may lack it. It is dropped, and another load follows.
    if (kept?.stepId === step.id && (editsBefore !== edits || unanswered)) return;
    const chosen = here().query.key;
    aside = chosen === key ? found.data?.[0] : now && rows.item(chosen);
    kept = {
      page,
      accuracy,
      version,
      stepId: step.id,
      isUnfinished: isUnfinished(step.status),
      edits: editsBefore,
      at: Date.now(),
      took: Date.now() - began,
    };
  }

  async function loadPilots(run, step) {
    if (step.status !== "waiting" && run.status !== "waiting") return [];
    return (await get(`${runPath(threadId)}/approvals`, { status: "pending", kind: "pilot" })).data;
  }

  async function load(run) {
    const step = run.steps.find(({ id }) => id === here().query.step) ?? mainStep(run);
    if (!step) return {};
    const pilots = await loadPilots(run, step);
    await loadPage(run, step);
    return { step, pilots };
  }

  async function removeFound(run, step) {
    const keys = (await getAll(path, asked(step), MOST_REMOVED)).map(({ key }) => key);
    removeRows(run, step.input, keys, reload);
  }

  /** The input's columns are known from rows, so where the filters leave none, from the step's first ones. */
  async function openExport(run, step, page) {
    const { data } = page.data.length ? page : await get(path, { step: step.id, limit: PAGE_SIZE });
    const { inputs } = columnsShown(run, step, data);
    const named = inputs.filter((name) => data.some((item) => name in Object(item.input)));
    if (!view.signal.aborted) exportRows(run, step, view.query, named, page.total);
  }

  function nothing(step) {
    if (!isFiltered(view.query)) return empty("table", "No items yet", "This step has not started.");
    const clear = button("Show all rows", () => go(runLink(threadId, "results", { step: step.id })));
    if (view.query.state === WANT_A_LOOK && !cellsIn(step, DOUBTFUL))
      return empty("check", "No cell wants a look", "None is unproven or inferred.", clear);
    return empty("table", "No row matches", "No row of this step passes the search and the filters.", clear);
  }

  function draw(run, { step, pilots }) {
    if (!step) return empty("table", "No results yet", "They appear here as soon as the first step starts.");
    const { page, accuracy } = kept;
    const columns = columnsShown(run, step, page.data);
    now = { run, step, page, columns: columns.results, audit: view.query.audit && accuracy.audit };
    reviewing.draw();

    const pilot = pilots.find((each) => each.step === step.id);
    const column = (name) => editColumn(run, step, name, pilot, reload);
    function filter(name, isResult) {
      const isField = isResult && takesColumns(run, step) && fieldOf(run, step.id, name);
      const instead = (label, work) =>
        button(label, (pressed) => {
          pressed.closest("dialog").close();
          work();
        });
      const changes = [
        instead("Change", () => column(name)),
        !run.on_trial && instead("Remove", () => removeColumn(run, step, name, reload)),
      ];
      openColumnFilter(run, step, name, isField && changes);
    }
    const tools = [
      cellsIn(step, DOUBTFUL) > 0 &&
        here().query.key == null &&
        button("Review", reviewing.next, { kind: "primary", title: "Go to the next cell that wants a look (N)" }),
      may("operator") &&
        isAgent(step) &&
        step.pending + step.running + step.waiting > 0 &&
        !hasEnded(run) &&
        button("Message the agents", () => messageAll(run, step)),
      auditButton(run, step, accuracy),
      takesColumns(run, step) && button([icon("plus"), "Add column"], () => column(), { key: "add" }),
      button([icon("download"), "Export"], () => openExport(run, step, page), { key: "export" }),
    ];
    return [
      pilots.length > 0 && trialNotice(pilots, reload),
      asking.draw(run, step, reload, improvementTools(run, step, reload)),
      accuracyView(run, step, accuracy, view.query, reload),
      h("div.toolbar", pickers(run, step, view.query), h("div.row", tools)),
      h(
        "div.row.chips",
        chips(step, view.query),
        listChips(run, step, view.query),
        isFiltered(view.query) && h("span.muted", `${plural(page.total, "row")} found`),
        isFiltered(view.query) &&
          !view.query.audit &&
          page.total > 0 &&
          page.total <= MOST_REMOVED &&
          openInputs(run).includes(step.input) &&
          button("Remove these rows", () => removeFound(run, step), { kind: "quiet" }),
      ),
      !page.data.length
        ? nothing(step)
        : listShown(run, step, view.query)
          ? entryGrid(listShown(run, step, view.query), page.data, reviewing.choose)
          : grid(run, page.data, columns, here().query, { open: reviewing.choose, filter }),
      pages.draw(page, page.total),
    ];
  }

  return { load, draw };
}
