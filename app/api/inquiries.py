"""Questions to a thread's tables, in SQL or in words."""

from ...core.control.inquiries import answers, queries
from ...core.spec.inquiries import SelectedRows, TableAnswer, TableQuestion, TableSelect
from .dependencies import App, NamedRun, Reviewer, RevisionNumber, new_router, require_role

router = new_router("items")


@router.post("/runs/{thread_id}/query")
async def query_tables(run: NamedRun, app: App, body: TableSelect, revision: RevisionNumber = None) -> SelectedRows:
    """One SELECT over the inputs, the steps and `cells`, in any run status. It changes nothing."""
    return await queries.query(app, run, body.sql, body.revision or revision)


@router.post("/runs/{thread_id}/ask")
async def ask_tables(who: Reviewer, run: NamedRun, app: App, body: TableQuestion) -> TableAnswer:
    """An answer in words, with its SQL, its rows and the cells that it rests on.

    Its calls count toward the thread's usage and budget. It changes nothing else."""
    if body.model:
        require_role(who, "operator")
    return await answers.ask(app, run, who.name, body)
