// Confirming and correcting cells, and undoing that.
// Each request carries the cell as it was seen, so the server refuses it if a colleague has changed that since.

import { get, runPath, send } from "../lib/api.js";
import { cellOf, REVIEWED, WHOLE } from "./cells.js";
import { loadHistory } from "./history.js";

const histories = new Map(); // they outlive a change of page or filter

export function verdictsOn(threadId, step) {
  const path = `${runPath(threadId)}/items`;
  const id = JSON.stringify([threadId, step]);
  if (!histories.has(id)) histories.set(id, []);
  const history = histories.get(id);

  const fetchItem = async (key) => (await get(path, { step, key })).data[0];

  /** The API knows an output without columns as one cell. */
  const unit = (item, name) => (Object.hasOwn(item.cells, name) ? name : WHOLE);

  async function change(item, name, edit) {
    const cell = unit(item, name);
    const seen = { was: { [name]: cellOf(item, name).value }, was_cells: { [cell]: item.cells[cell] ?? null } };
    await send("PATCH", path, { step, key: item.key, ...edit, ...seen });
    return (await fetchItem(item.key)) ?? { ...item, status: "pending", output: null, cells: {} }; // it is asked again
  }

  async function undoable(item, name, edit) {
    const words = cellOf(item, name).by ? await loadHistory(threadId, item, unit(item, name)) : [];
    const after = await change(item, name, edit);
    history.push({ name, after, cell: unit(item, name), replaced: words.findLast(({ by }) => by) });
    return after;
  }

  /** What the verdict replaced stands again, under the name of whoever had said it. */
  const restore = ({ name, after, cell, replaced }) =>
    change(
      after,
      name,
      REVIEWED.includes(replaced?.state) ? { restore: { [cell]: replaced.at } } : { revert: [unit(after, name)] },
    );

  /** Gives the item and the name of the cell. One that someone has changed since is dropped, with an error. */
  async function undo() {
    const last = history.at(-1);
    try {
      const item = await restore(last);
      history.pop();
      return [item, last.name];
    } catch (error) {
      if (error.status === 409) history.pop();
      throw error;
    }
  }

  return {
    fetchItem,
    undo,
    canUndo: () => history.length > 0,
    confirm: (item, name) => undoable(item, name, { confirm: [name] }),
    correct: (item, name, value, reasons) => undoable(item, name, { cells: { [name]: value }, ...reasons }),
    restore: (item, name, at) => undoable(item, name, { restore: { [unit(item, name)]: at } }),
    revert: (item, name) => undoable(item, name, { revert: [unit(item, name)] }),
  };
}
