"""Files in, and artifacts out."""

from typing import IO, Annotated
from urllib.parse import quote, unquote

from fastapi import Form, Query, Response, UploadFile

from ...core.control.intake import intake
from ...core.control.submissions import upload
from ...core.documents.archives import is_archive
from ...core.documents.pages import page_png
from ...core.edits.input_edits import GIVEN
from ...core.spec.errors import NotFound
from ...core.spec.resources.common import HeldFiles, Page, Upload
from ...core.store import files, held_rows, inputs
from ...core.system.parser_process import WORKBOOK_SUFFIXES, parse_in_child, suffix_of
from ...core.tables.sheets import table_sheets
from .dependencies import App, NamedRun, Operator, new_router
from .downloads import download

router = new_router("files")


def _with_folders(filename: str) -> str:
    """RFC 7578 lets a client percent-encode the name, as aiohttp does. That would hide its folder."""
    decoded = unquote(filename)
    return decoded if "/" in decoded and quote(decoded, safe="") == filename else filename


@router.post("/files", status_code=201)
async def upload_file(who: Operator, file: UploadFile, app: App, name: Annotated[str | None, Form()] = None) -> Upload:
    """The file's name, which may hold a sub-folder, becomes its key in a run. A ZIP is kept as its members.

    `name` is taken as it stands, in place of the file's own."""
    name = name or _with_folders(file.filename or "")
    if not is_archive(name):
        return Upload(**await app.db.write(upload, app, who, name, file.file))
    async with intake(app, who, reads_files=True) as conn:
        return Upload(**await upload(conn, app, who, name, file.file))


@router.get("/files/{file_id}/sheets")
async def list_sheets(who: Operator, file_id: str, app: App) -> Page[str]:
    """The sheets of an uploaded workbook that hold a table. Any other file has none."""
    found = (await app.db.read(files.uploads, who.workspace, [file_id])).get(file_id)
    if found is None:
        raise NotFound(f"There is no file '{file_id}'.")
    if suffix_of(found["name"]) not in WORKBOOK_SUFFIXES:
        return Page(data=[], next=None)
    content = await app.db.read(files.content, found["blob"]) if found["blob"] else b""
    if content is None:
        raise NotFound(f"The file '{file_id}' has been removed.")
    return Page(data=await parse_in_child(table_sheets, found["name"], content, app.settings.limits), next=None)


@router.get("/runs/{thread_id}/files")
async def get_held_files(run: NamedRun, app: App, input: str) -> HeldFiles:
    """The files that an input has now."""
    if input not in run.profile:
        raise NotFound(f"The job has no input '{input}'. It has: {', '.join(run.profile) or 'none'}.")
    _, present, _ = await app.db.read(held_rows.blobs_by_key, run.id, input, GIVEN + input)
    return HeldFiles(hashes=present, uploads=run.file_ids, workspace=run.workspace)


@router.get(
    "/runs/{thread_id}/artifacts/{name:path}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def get_artifact(
    run: NamedRun, name: str, app: App, version: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    found = await app.db.read(files.artifact, run.id, name, version)

    async def fill(file: IO[bytes]) -> None:
        await app.db.read(files.copy_content, found["blob"] if found else None, file)
        if not (found and found["blob"]) or file.tell() < found["size"]:
            raise NotFound(f"The run '{run.thread_id}' has no artifact '{name}'.")

    return await download(name, fill)


@router.get("/runs/{thread_id}/page", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def get_page(
    run: NamedRun, app: App, path: str, page: Annotated[int, Query(ge=1, lt=2**31)] = 1, input: str | None = None,
    enclosed: Annotated[list[int] | None, Query(max_length=20, description="As the boxes route gives it.")] = None,
) -> Response:  # fmt: skip
    """A page of a PDF or a picture among the run's files, as a PNG. `path` is the file's key."""
    blob = await app.db.read(inputs.blob_of, run.id, path, input)
    content = await app.db.read(files.content, blob) if blob else None
    if content is None:
        raise NotFound(f"The run '{run.thread_id}' has no file '{path}'.")
    picture = await page_png(path, content, app.settings.limits, page, tuple(enclosed or ()))
    return Response(picture, media_type="image/png", headers={"X-Content-Type-Options": "nosniff"})
