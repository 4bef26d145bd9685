// Which cell comes next: by the arrow keys, and among those that are to be reviewed.

import { cellOf, DOUBTFUL, REVIEWED, valuesOf } from "./cells.js";

/** The cells that Next goes through: an audit's open ones, those that the filters name, or else the doubtful ones. */
export function wantedBy({ state, field, order }, { columns, audit }) {
  const column = columns.includes(field) ? field : null;
  return (item, name) => {
    const now = cellOf(item, name).state;
    if (!valuesOf(item).has(name) || (column && name !== column)) return false;
    if (audit)
      return Object.hasOwn(audit.open, item.key) && audit.open[item.key].includes(name) && !REVIEWED.includes(now);
    if (order && !state) return item.doubt?.field === name && !REVIEWED.includes(now);
    return state ? state.split(",").includes(now) : column ? !REVIEWED.includes(now) : DOUBTFUL.includes(now);
  };
}

/** The first wanted cell after `from`, or with a `direction` of -1 before it. If its row is not listed, any. */
export function nextWanted(items, columns, wanted, from, direction = 1) {
  const places = items.flatMap((item) => [undefined, ...columns].map((cell) => ({ item, cell })));
  if (direction < 0) places.reverse();
  const at = places.findIndex(({ item, cell }) => item.key === from?.key && cell === from.cell);
  const found = places.slice(at + 1).find(({ item, cell }) => cell !== undefined && wanted(item, cell));
  return found && { key: found.item.key, cell: found.cell };
}

/** The key is the first column. */
export function neighbour(items, columns, from, [down, right]) {
  const within = (list, at) => list[Math.min(Math.max(at, 0), list.length - 1)];
  const names = [undefined, ...columns];
  const item = within(items, items.findIndex(({ key }) => key === from.key) + down);
  const cell = within(names, names.indexOf(from.cell) + right);
  return item && { key: item.key, cell: valuesOf(item).has(cell) ? cell : undefined };
}
