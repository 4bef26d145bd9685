// Confirming and correcting cells, and undoing that.
// Each request carries the cell as it was seen, so the server refuses it if a colleague has changed that since.

import { get, runPath, send } from "../lib/api.js";
import { same } from "../lib/json.js";
import { cellOf, REVIEWED, WHOLE } from "./cells.js";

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
    const after = await change(item, name, edit);
    history.push({ name, before: item, after });
    return after;
  }

  async function restore({ name, before, after }) {
    const { state, value } = cellOf(before, name);
    if (!REVIEWED.includes(state)) return change(after, name, { revert: [unit(after, name)] });
    if (state === "corrected") return change(after, name, { cells: { [name]: value } });
    const reverted = REVIEWED.includes(cellOf(after, name).state)
      ? await change(after, name, { revert: [unit(after, name)] })
      : after;
    const { claimed } = cellOf(before, name);
    return change(reverted, name, same(claimed, value) ? { confirm: [name] } : { cells: { [name]: value } });
  }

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
    correct: (item, name, value) => undoable(item, name, { cells: { [name]: value } }),
    revert: (item, name) => undoable(item, name, { revert: [unit(item, name)] }),
  };
}
