"""A step's table as a whole: counted, exported, compared and scored."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from ...core.accuracy import audits
from ...core.cells import scores, tables
from ...core.cells.comparison import compare
from ...core.cells.tables import Filters
from ...core.control.revision_records import snapshot_at, view_at
from ...core.exports.result_table import Layout
from ...core.runs.snapshot import load_snapshot
from ...core.spec.errors import Invalid
from ...core.spec.resources.common import Page
from ...core.spec.resources.comparisons import Diff, Score
from ...core.spec.resources.items import Facet
from ...core.spec.tabular import TABLE_SUFFIXES
from ...core.store import runs
from .dependencies import App, NamedRun, RevisionNumber, Viewer, new_router
from .downloads import download

router = new_router("items")


class TableQuery(Filters):
    step: str | None = Field(default=None, description="By default the last with fields. STEP.FIELD is a list.")
    format: str = Field(default="csv", description="The extension: " + ", ".join(TABLE_SUFFIXES).replace(".", ""))
    include: list[str] | None = Field(default=None, description="Columns of the input. For a review, by default all.")
    quotes: bool = False
    review: bool | None = Field(default=None, description="By default a workbook is laid out for review.")
    keys: bool = Field(default=True, description="False leaves the key column out.")
    revision: int | None = Field(default=None, ge=1, lt=2**31, description="As that revision left it.")


@router.get("/runs/{thread_id}/facets")
async def list_facets(run: NamedRun, app: App, step: str | None = None, field: str | None = None) -> Page[Facet]:
    """For each field of a step, its cells by state and its most frequent values.

    With `field` only for that one, which may be a column of the input."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        return Page(data=await tables.facets(conn, snapshot, tables.table_step(snapshot, step), field), next=None)


@router.get("/runs/{thread_id}/table", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def get_table(run: NamedRun, app: App, query: Annotated[TableQuery, Query()]) -> Response:
    """A step's table as it stands now, in any run status."""
    query.check()
    suffix = "." + query.format.lower().lstrip(".")
    if suffix not in TABLE_SUFFIXES:
        raise Invalid(f"`format` must be one of {', '.join(suffix[1:] for suffix in TABLE_SUFFIXES)}.")
    snapshot = await app.db.read(snapshot_at, run, query.revision)
    step, listed = tables.table_source(snapshot, query.step)
    review = suffix == ".xlsx" if query.review is None else query.review
    unnamed = tables.input_columns(snapshot, step) if review and query.include is None else []
    is_current = review and snapshot.revision is None
    figures = await app.db.read(audits.newest_sentences, snapshot.run, step.id) if is_current else []
    layout = Layout(
        list(filter(None, query.include or unnamed)),
        query.quotes,
        review,
        query.keys,
        accuracy=figures,
    )
    name, sought = f"{query.step if listed else step.spec.id}{suffix}", tables.sought_in(snapshot, step, query)
    return await download(name, partial(tables.export, app.db, snapshot, step, sought, name, layout, listed=listed))


@router.get("/runs/{thread_id}/diff")
async def get_diff(
    who: Viewer, run: NamedRun, app: App, against: str | None = None, step: str | None = None,
    revision: RevisionNumber = None, against_revision: RevisionNumber = None,
    limit: Annotated[int, Query(ge=0, le=1_000_000)] = 1000,
) -> Diff:  # fmt: skip
    """The cells whose values differ from those in the run `against`, which is `before`.

    Within one thread, `revision` alone is compared with the table as it stands, and by default the last revision is.
    """
    async with app.db.connection() as conn:
        other = run if against is None else await runs.find(conn, who.workspace, against)
        if other.id == run.id and against_revision is None:
            against_revision, revision = revision or max(run.revision - 1, 1), None
        sides = ((other, against_revision or other.revision), (run, revision or run.revision))
        before, after = [await snapshot_at(conn, *side) for side in sides]
        views = [await view_at(conn, app, *side) for side in sides]
        return await compare(conn, before, after, (views[0].usage, views[1].usage), step, limit)


@router.post("/runs/{thread_id}/score")
async def score_run(run: NamedRun, app: App, body: scores.Gold) -> Score:
    """Right, wrong, missed and invented values, by field and by state. It changes nothing."""
    return await scores.score(app.db, run, body)
