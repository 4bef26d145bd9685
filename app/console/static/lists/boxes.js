// A passage and its values, boxed on the picture of their page.

import { get, runPath } from "../lib/api.js";

const MARGIN = 3; // pixels

/** Null where the passage is on no page, as in the body of a mail. */
export async function loadBoxes(run, { step, key, file }, { start, end, values = [] }) {
  const value = values.filter((each) => ["string", "number"].includes(typeof each) && String(each).length <= 100);
  try {
    return await get(`${runPath(run.thread_id)}/boxes`, { step, key, file, start, end, value: value.slice(0, 50) });
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export function drawBoxes(canvas, { passage, values }) {
  const pen = canvas.getContext("2d");
  const rectangle = ([left, top, right, bottom]) => [
    left * canvas.width - MARGIN,
    top * canvas.height - MARGIN,
    (right - left) * canvas.width + 2 * MARGIN,
    (bottom - top) * canvas.height + 2 * MARGIN,
  ];
  Object.assign(pen, { fillStyle: "rgb(255 214 0 / 30%)", strokeStyle: "rgb(200 30 30)", lineWidth: 3 });
  for (const box of passage) pen.fillRect(...rectangle(box));
  for (const box of values.length ? values : passage) pen.strokeRect(...rectangle(box));
}

/** Once the canvas is in the page. */
export function scrollToBoxes(canvas, { passage }) {
  const shown = canvas.parentElement;
  if (passage.length) shown.scrollTop = passage[0][1] * canvas.clientHeight - shown.clientHeight / 3;
}
