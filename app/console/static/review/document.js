// What an item came from: its text with a passage marked, and the original page of a PDF or picture.

import { get, getBlob, runPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, empty, notice, toast } from "../lib/widgets.js";
import { drawBoxes, loadBoxes, scrollToBoxes } from "../lists/boxes.js";

const AROUND = 10_000; // characters on each side; a book in one element would freeze the page
const SEARCH_BOX_FROM = 1500; // characters; a shorter text is in sight as a whole

export const hasPages = (key) => /\.(pdf|png|jpe?g|jfif|tiff?|gif|bmp|webp|jp2|avif|eml|msg)$/i.test(key);

/** The API counts code points, and JavaScript counts UTF-16 units. */
function unitOffset(text, codePoints) {
  let offset = 0;
  for (let seen = 0; seen < codePoints; seen++) offset += text.codePointAt(offset) > 0xffff ? 2 : 1;
  return offset;
}

/** Where the words stand, in any letter case, and with any spacing or punctuation between them. */
function placesOf(text, words) {
  const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = (words.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [words.trim()]).map(escaped).join("[^\\p{L}\\p{N}]{0,80}");
  const found = pattern ? [...text.matchAll(new RegExp(pattern, "giu"))] : [];
  return found.map((match) => [match.index, match.index + match[0].length]);
}

const failed = (error) =>
  error.status === 404
    ? h("p.muted", "This item came from no document.")
    : empty("alert", "This cannot be shown", error.message);

/** Marks the `proof`. Without one it looks for `words`, such as a value that the model could not quote. */
export async function showPassage(region, loading, proof, words, signal) {
  let text;
  try {
    ({ text } = await loading);
  } catch (error) {
    return signal.aborted || patch(region, failed(error));
  }
  if (signal.aborted) return;
  const [shown, found] = [h("section.document", { tabindex: 0, "aria-label": "Document" }), h("span.muted")];

  function draw([start, end] = [0, 0], before = AROUND, after = AROUND) {
    patch(
      shown,
      start > before && button("Show earlier text", () => draw([start, end], before * 4, after)),
      h(
        "p.prose",
        text.slice(Math.max(start - before, 0), start),
        end > start && h("mark", text.slice(start, end)),
        text.slice(end, end + after),
      ),
      end + after < text.length && button("Show later text", () => draw([start, end], before, after * 4)),
    );
  }

  function turnTo(place) {
    draw(place);
    const mark = shown.querySelector("mark");
    shown.scrollTop = mark ? mark.offsetTop - shown.clientHeight / 3 : 0;
  }

  let last = {};
  function find(sought) {
    const places = placesOf(text, sought);
    last = { sought, at: last.sought === sought ? (last.at + 1) % places.length : 0 };
    patch(found, places.length ? `${count(last.at + 1)} of ${count(places.length)}` : sought && "Not in the text");
    turnTo(places[last.at]);
  }

  const input = h("input", {
    type: "search",
    value: !proof && words,
    placeholder: "Find in the document",
    "aria-label": "Find in the document",
  });
  function onsubmit(event) {
    event.preventDefault();
    find(input.value);
  }
  const start = proof ? unitOffset(text, proof.start) : 0;
  const isHere = proof && text.startsWith(proof.quote, start);
  region.replaceChildren();
  patch(
    region,
    (text.length > SEARCH_BOX_FROM || words) && h("form.row.finder", { onsubmit }, input, found),
    proof && !isHere && notice("warn", "This quote is from other material than the item's document."),
    shown,
  );
  if (isHere) turnTo([start, start + proof.quote.length]);
  else find(input.value);
}

/** The page of the `proof`, with a box around it. In a mail, that is a page of an attachment. */
export async function showOnPage(region, loading, run, item, proof, signal) {
  const boxes = proof?.start == null ? null : await loadBoxes(run, item, proof).catch(() => null);
  if (signal.aborted) return;
  const name = item.file ?? item.key;
  if (!boxes && /\.(eml|msg)$/i.test(name)) patch(region, h("p.muted", "This is on no page of an attachment."));
  else await showPage(region, loading, run, name, boxes?.page ?? proof?.page ?? 1, signal, boxes);
}

/** Drawn on a canvas, since the page's policy allows no picture that a script has fetched. */
async function showPage(region, loading, run, key, number, signal, boxes) {
  try {
    const picture = await createImageBitmap(
      await getBlob(`${runPath(run.thread_id)}/page`, { path: key, page: number, enclosed: boxes?.enclosed }),
    );
    const counted = await loading.then(
      ({ page_starts }) => page_starts.length || 1,
      () => null,
    ); // a scan may have no text
    const [pages, isBoxed] = [boxes?.pages ?? counted, boxes?.page === number && boxes.passage.length > 0];
    if (signal.aborted) return;
    const canvas = h("canvas", {
      role: "img",
      "aria-label": `Page ${number} of ${boxes?.enclosed.length ? boxes.name : key}${isBoxed ? ", with the passage boxed" : ""}`,
      width: picture.width,
      height: picture.height,
    });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    if (isBoxed) drawBoxes(canvas, boxes);
    canvas.onclick = () => canvas.classList.toggle("enlarged");
    const turn = (label, to) =>
      button(label, () => showPage(region, loading, run, key, to, signal, boxes), {
        disabled: to < 1 || (pages != null && to > pages),
      });
    region.replaceChildren(
      h(
        "nav.pager.finder",
        h("span.muted", `Page ${number}${pages ? ` of ${count(pages)}` : ""}`),
        turn("Previous page", number - 1),
        turn("Next page", number + 1),
      ),
      h("section.document", { tabindex: 0, "aria-label": "Original page" }, canvas),
    );
    if (isBoxed) scrollToBoxes(canvas, boxes);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 404 && number > 1) toast("That was the last page.");
    else patch(region, empty("alert", "The page cannot be shown", error.message));
  }
}

export const loadDocument = (run, { step, key, file }) =>
  get(`${runPath(run.thread_id)}/document`, { step, key, file });
