// A question to the thread's tables, in words or in SQL, and its answer above the grid.

import { runPath, send } from "../lib/api.js";
import { ask, codeBox } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { may } from "../lib/session.js";
import { button, field, notice } from "../lib/widgets.js";
import { answerCard } from "./answer.js";

// By thread. Opening a cite or changing a filter makes a new view, and the answer stays in sight.
const inquiries = new Map();

export function questions(view, threadId) {
  if (!inquiries.has(threadId)) inquiries.set(threadId, { typed: "" });
  const inquiry = inquiries.get(threadId);
  inquiry.redraw = view.redraw; // an answer that an earlier view asked for is drawn in this one

  function show(changes) {
    Object.assign(inquiry, changes);
    inquiry.redraw();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const question = inquiry.typed.trim();
    if (!question || inquiry.isAsking) return;
    show({ isAsking: true, refusal: null, answer: null });
    try {
      const answer = await send("POST", `${runPath(threadId)}/ask`, { question });
      show({ isAsking: false, answer: { ...answer, question, at: new Date().toISOString() } });
    } catch (error) {
      show({ isAsking: false, refusal: error.message });
    }
  }

  function query(run, step) {
    const tables = [...Object.keys(run.inputs), ...run.steps.filter((each) => !each.parent).map(({ id }) => id)];
    const start = inquiry.answer?.sql ?? `select * from "${step.id}" limit 10`;
    ask({
      title: "Query the tables",
      about: `One SELECT, in DuckDB's dialect, over ${tables.join(", ")} and cells. It costs and changes nothing.`,
      body: field("SQL", codeBox("sql", start, { required: true })),
      action: "Run the query",
      async submit({ sql }) {
        const { rows } = await send("POST", `${runPath(threadId)}/query`, { sql });
        show({ refusal: null, answer: { sql, rows } });
      },
    });
  }

  /** `beside` are buttons that come and go. The box gives way to them, so the grid does not move. */
  function draw(run, step, afterEdit, beside) {
    const label = "Ask a question about these tables";
    const oninput = ({ target }) => void (inquiry.typed = target.value);
    const close = () => show({ answer: null });
    function edited() {
      close();
      afterEdit();
    }
    return [
      h(
        "form.row.question",
        { onsubmit },
        may("reviewer") && [
          h("input", { value: inquiry.typed, maxlength: 2000, placeholder: label, "aria-label": label, oninput }),
          h("button.button", { disabled: inquiry.isAsking }, inquiry.isAsking ? "Asking…" : "Ask"),
        ],
        button("Query in SQL", () => query(run, step), { kind: "quiet" }),
        beside,
      ),
      inquiry.refusal && notice("bad", inquiry.refusal),
      inquiry.answer && answerCard(run, inquiry.answer, close, edited),
    ];
  }

  return { draw };
}
