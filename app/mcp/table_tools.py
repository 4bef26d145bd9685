"""The tools that read a job's results. Their docstrings are what an assistant reads."""

import asyncio
from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from ...core.control.inquiries import answers, queries
from ...core.spec.errors import NotFound
from ...core.spec.inquiries import TableQuestion
from ...core.spec.job import Strict
from ...core.spec.jsons import Row
from ...core.store import files
from .reports import PAGE_CHARS, as_data, page_of, shortened
from .visit import Offer, Visit

SHOWN = 20  # of an answer's rows, and of its cites
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the last page.")]


class QueryArguments(Strict):
    thread_id: str
    sql: Annotated[str, Field(min_length=1, max_length=50_000)]
    offset: Offset = 0
    limit: Annotated[int, Field(ge=1, le=500)] = 50


async def query_table(visit: Visit, asked: QueryArguments) -> Row:
    """Run one read-only SELECT, in DuckDB's dialect, over a job's results so far. It costs nothing.
    Each input and each step is a table of that name with a `key` column, and get_run lists their columns:
    select key, tenant, rent from extract order by rent desc
    The table cells(step, key, field, value, state, quote, page) says what each value rests on: its state is
    `proven` by its quote, `inferred`, `unproven` or `empty`. Count and sum in SQL. Rows come in pages, so use
    ORDER BY. A long value is cut: read on with substr()."""
    rows = (await queries.query(visit.services, await visit.find(asked.thread_id), asked.sql)).rows
    page = page_of(rows[asked.offset :], asked.limit)
    end = asked.offset + len(page)
    return as_data({"rows": page, "total_rows": len(rows), "next_offset": end if end < len(rows) else None}, "rows")


class AskArguments(Strict):
    thread_id: str
    question: Annotated[str, Field(max_length=2000, pattern=r"\S")]


async def ask_table(visit: Visit, asked: AskArguments) -> Row:
    """Ask about a job's results in words. It takes about two model calls of the job's budget. Returns the `answer`,
    its `sql` and `rows`, `cites` (the cells that it rests on, each with its quote and page) and `caveats`. Pass the
    cites and caveats on to the person. If no column holds the answer, `offer` has a `step` and a `field` for the
    `add_fields` of edit_job, and what filling it would cost."""
    run = await visit.find(asked.thread_id)
    found = await answers.ask(visit.services, run, visit.who.name, TableQuestion(question=asked.question))
    cites = page_of([cite.model_dump(mode="json", exclude_none=True) for cite in found.cites], SHOWN)
    told = {
        "answer": shortened(found.answer, PAGE_CHARS),
        "sql": found.sql,
        "rows": page_of(found.rows, SHOWN),
        "total_rows": len(found.rows),
        "cites": cites,
        "more_cites": found.more_cites + len(found.cites) - len(cites),
        "caveats": [caveat.message for caveat in found.caveats],
        "offer": found.offer and found.offer.model_dump(mode="json", exclude_defaults=True),
    }
    return as_data(told, "answer", "sql", "rows", "cites", "offer")


class FileArguments(Strict):
    thread_id: str
    name: str = Field(description="One of the `files` that get_run lists.")
    offset: Offset = 0


async def get_file(visit: Visit, asked: FileArguments) -> Row:
    """Fetch a file that a job has written, such as a report or a workbook. Returns where the person finds it and, if
    it is text, a page of it."""
    run, db = await visit.find(asked.thread_id), visit.services.db
    artifact = await db.read(files.artifact, run.id, asked.name)
    content = await db.read(files.content, artifact["blob"]) if artifact and artifact["blob"] else None
    if content is None:
        names = [each["name"] for each in await db.read(files.artifacts, [run.id])]
        raise NotFound(
            f"'{run.thread_id}' has no file '{asked.name}'. It has: {shortened(', '.join(names)) or 'none'}."
        )
    told: Row = {"bytes": len(content)}
    if visit.folder:
        told["saved_as"] = str(await asyncio.to_thread(visit.folder.save, run.thread_id, asked.name, content))
    else:
        told["download"] = f"/v1/runs/{run.thread_id}/artifacts/{quote(asked.name)}"
    try:
        text, end = content.decode("utf-8-sig"), asked.offset + PAGE_CHARS
    except UnicodeDecodeError:
        return told
    return as_data(told | {"text": text[asked.offset : end], "next_offset": end if end < len(text) else None}, "text")


OFFERS = (
    Offer(query_table, QueryArguments, "viewer", reads=True),
    Offer(ask_table, AskArguments, "reviewer"),
    Offer(get_file, FileArguments, "viewer"),
)
