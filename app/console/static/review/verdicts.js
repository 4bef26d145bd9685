// Confirming and correcting cells, and undoing that.
// Each request carries the cell as it was seen, so the server refuses it if a colleague has changed that since.

import { get, runPath, send } from "../lib/api.js";
import { cellOf, REVIEWED, WHOLE } from "./cells.js";
import { loadHistory } from "./history.js";

// For each step, the functions that undo this person's verdicts. They outlive a change of page or filter.
// Each gives the `place` of its cell, and the `item` if it has fetched that.
const undoingsByStep = new Map();

export function verdictsOn(threadId, step) {
  const path = `${runPath(threadId)}/items`;
  const id = JSON.stringify([threadId, step]);
  if (!undoingsByStep.has(id)) undoingsByStep.set(id, []);
  const undoings = undoingsByStep.get(id);

  const fetchItem = async (key) => (await get(path, { step, key })).data[0];

  /** The API knows an output without columns as one cell. */
  const unit = (item, name) => (Object.hasOwn(item.cells, name) ? name : WHOLE);

  async function change(item, name, edit) {
    const cell = unit(item, name);
    const seen = { was: { [name]: cellOf(item, name).value }, was_cells: { [cell]: item.cells[cell] ?? null } };
    await send("PATCH", path, { step, key: item.key, ...edit, ...seen });
    return (await fetchItem(item.key)) ?? { ...item, status: "pending", output: null, cells: {} }; // it is asked again
  }

  /** Undoing it makes what it replaced stand again, under the name of whoever had said that. */
  async function undoable(item, name, edit) {
    const words = cellOf(item, name).by ? await loadHistory(threadId, item, unit(item, name)) : [];
    const replaced = words.findLast(({ by }) => by);
    const after = await change(item, name, edit);
    const opposite = REVIEWED.includes(replaced?.state)
      ? { restore: { [unit(item, name)]: replaced.at } }
      : { revert: [unit(after, name)] };
    undoings.push(async () => ({ place: { key: item.key, cell: name }, item: await change(after, name, opposite) }));
    return after;
  }

  /** A verdict that someone has changed since is dropped, with an error. */
  async function undo() {
    try {
      const undone = await undoings.at(-1)();
      undoings.pop();
      return undone;
    } catch (error) {
      if (error.status === 409) undoings.pop();
      throw error;
    }
  }

  return {
    fetchItem,
    undo,
    canUndo: () => undoings.length > 0,
    remember: (undoing) => undoings.push(undoing),
    confirm: (item, name) => undoable(item, name, { confirm: [name] }),
    correct: (item, name, value, reasons) => undoable(item, name, { cells: { [name]: value }, ...reasons }),
    restore: (item, name, at) => undoable(item, name, { restore: { [unit(item, name)]: at } }),
    revert: (item, name) => undoable(item, name, { revert: [unit(item, name)] }),
  };
}
