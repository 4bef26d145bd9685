// A `match` or `same_as` cell: the two rows side by side, the other candidates, and a search of their whole table.

import { get, runPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { may } from "../lib/session.js";
import { badge, button, notice, searchBox } from "../lib/widgets.js";
import { REVIEWED, shownValue, specOf, stateInWords, valueText } from "../review/cells.js";

const LINKS = { match: "match", dedupe: "same_as" };
const LONGEST_VALUE = 1500;
const MOST_FOUND = 20; // as the server gives them

export const isLink = (run, item, name) => name != null && LINKS[specOf(run, item.step)?.strategy] === name;

function remarks({ state, value, claimed, proofs: [grounds = {}] }, name, choose) {
  const open = (key) => button(key, () => choose({ key, cell: name }), { kind: "quiet" });
  const rivals = grounds.rivals?.map(open);
  const warnings = {
    taken: [`The model chose ${grounds.claimed}, which another row keeps:`, rivals],
    parted: `The model chose ${grounds.claimed}, but that would join rows which a person has parted.`,
    gone: "The row that a person chose is no longer there.",
    outdated: "This row has changed, and has no new answer yet.",
  };
  if (grounds.flag) return h("p.warning", warnings[grounds.flag]);
  if (REVIEWED.includes(state))
    return claimed !== undefined && claimed !== value && h("p.muted", `The model said: ${claimed ?? "none"}`);
  return [
    rivals && h("p.warning", "The model chose the same for:", rivals),
    grounds.equal && h("small", "The two rows are plainly equal."),
    grounds.chosen && grounds.chosen !== value && h("small", `It is in that group by way of ${grounds.chosen}.`),
  ];
}

export const linkView = (cell, name, { choose }) => [
  h("div.spread", h("h3.one-line", name), badge(cell.state, cell.state === "empty" ? "None" : stateInWords(cell))),
  h("p.value", shownValue(cell) ?? "No row is the same."),
  remarks(cell, name, choose),
];

const folded = (word) =>
  word
    .normalize("NFKD")
    .replace(/[\p{P}\p{M}]/gu, "")
    .toLowerCase();
const columnsOf = ({ key, row }) =>
  Object.entries(row).filter(([, value], at) => value != null && !(at === 0 && String(value) === key));
const wordsOf = (value) => clip(valueText(value), LONGEST_VALUE).split(/(\s+)/);

/** Words that the other row lacks are marked, since one letter may be all that tells two rows apart. */
function rowSide(role, { key, row }, other) {
  const title = `${role}, ${key}`;
  const theirs = other && new Set(Object.values(other).flatMap(wordsOf).map(folded));
  const marked = (word) => (theirs && folded(word) && !theirs.has(folded(word)) ? h("span.differs", word) : word);
  const facts = columnsOf({ key, row }).map(([name, value]) => [h("dt", name), h("dd", wordsOf(value).map(marked))]);
  return h("section", { "aria-label": title }, h("h3.one-line", { title }, title), h("dl", facts));
}

/** `pick(key)` gives the verdict, with null for none. */
export async function showCandidates(region, run, item, cell, pick, signal) {
  const other = specOf(run, item.step).against ?? "this table";
  const load = (q) => get(`${runPath(run.thread_id)}/candidates`, { step: item.step, key: item.key, q });
  let [own, listed, beside, sought, refusal] = [null, [], null, "", null];

  async function search(words) {
    sought = words;
    try {
      const found = await load(words);
      if (sought !== words) return;
      [own, listed, refusal] = [found.row, found.candidates, null];
      beside = listed[0] ?? beside;
    } catch (error) {
      refusal = error.message;
    }
    draw();
  }

  function entry(candidate) {
    const { key } = candidate;
    const about = columnsOf(candidate).map(([, value]) => value);
    const props = { type: "button", "aria-current": key === beside.key && "true" };
    const onclick = () => {
      beside = candidate;
      draw();
      region.querySelector(".pair").scrollIntoView({ block: "nearest" });
    };
    const shown = [h("strong", key), " ", clip(about.map(valueText).join(" · "), 200)];
    return h("li", { key }, h("button.one-line", { ...props, onclick }, shown));
  }

  function tools() {
    const isSettled = (key) => REVIEWED.includes(cell.state) && cell.value === key;
    return h(
      "div.row",
      beside && !isSettled(beside.key) && button(`It is the same as ${clip(beside.key, 30)}`, () => pick(beside.key)),
      !isSettled(null) && button("None is the same", () => pick(null)),
    );
  }

  function draw() {
    if (signal.aborted) return;
    const role = beside?.key === cell.value ? "Chosen" : "Candidate";
    const none = sought ? "No row has those words." : "The search by spelling found no candidate.";
    const body = own && [
      h(
        "div.pair",
        rowSide("This row", { key: item.key, row: own }, beside?.row),
        beside && rowSide(role, beside, own),
      ),
      may("reviewer") && tools(),
      h("div.spread", h("h3", sought ? "Found" : "Candidates"), searchBox(`Search all of ${other}`, sought, search)),
      listed.length ? h("ul.candidates", listed.map(entry)) : h("p.muted", none),
      sought && listed.length === MOST_FOUND && h("small", "There may be more. Add a word to narrow the search."),
    ];
    patch(region, h("div.stack.pane.links", refusal && notice("bad", refusal), body));
  }

  await search("");
}
