"""`perdure read`."""

import asyncio
import sys
from pathlib import Path
from typing import Any

from ...core.documents import ocr
from ...core.documents.archives import is_archive, unpacked
from ...core.documents.member_names import MemberName, paths_in
from ...core.documents.text import document_of, draft_of
from ...core.spec.errors import Invalid, Unreadable
from ...core.spec.jsons import encode
from ...core.spec.limits import check_encoding
from ...core.spec.settings import Settings, load_settings
from ...core.system.parser_process import READER_VERSION
from ...core.tables.rows import read_rows
from .common import printable, refusals, say
from .paths import open_file, read_file


def print_file(path: Path, encoding: str | None, row_options: dict[str, Any] | None) -> None:
    with refusals():
        try:
            asyncio.run(_print(path, encoding and check_encoding(encoding), row_options))
        except Invalid as error:
            raise Unreadable(error.code, str(error)) from None


async def _print(path: Path, encoding: str | None, row_options: dict[str, Any] | None) -> None:
    settings = load_settings()
    if row_options is None and is_archive(path.name):
        return await _print_members(path, settings, encoding)
    content = read_file(path, settings.limits.max_file_bytes)
    if row_options is None:
        return await _print_document(path.name, content, settings, encoding)
    async for row in read_rows(path.name, content, settings.limits, encoding=encoding, notify=_note, **row_options):
        sys.stdout.buffer.write(encode(row) + b"\n")


async def rows_of(path: Path) -> list[dict[str, Any]]:
    limits = load_settings().limits
    return [row async for row in read_rows(path.name, read_file(path, limits.max_file_bytes), limits)]


def _note(notice: str) -> None:
    say(f"note: {notice}")


def _write(text: str) -> None:
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode() + b"\n")
    sys.stdout.buffer.flush()


async def _print_members(path: Path, settings: Settings, encoding: str | None) -> None:
    with open_file(path) as archive:
        async with unpacked(path.name, archive, settings.limits) as found:
            paths, notices = paths_in([MemberName(each.path, each.written) for each in found.members], encoding)
            for notice in notices:
                _note(f"{path.name} {notice}")
            for member, its_path in zip(found.members, paths, strict=True):
                key = f"{path.name}/{its_path}"
                try:
                    if member.fault:
                        raise Unreadable(**member.fault)
                    _write(f"# {key}\n")
                    await _print_document(key, found.content(member), settings, encoding, f" of {key}")
                    _write("")
                except Unreadable as error:
                    if not member.path:
                        raise
                    say(f"unread: {key} ({error.code}): {error}")


async def _print_document(
    name: str, content: bytes, settings: Settings, encoding: str | None, within: str = ""
) -> None:
    draft = await draft_of(name, content, settings.limits, encoding)
    if draft.scans and settings.ocr_model:
        _note(f"In a run, {settings.ocr_model} reads the scans. This command calls no model.")
    if draft.scans and ocr.runs_here(settings):
        found = await asyncio.gather(*(ocr.recognise(name, content, settings.limits, scan) for scan in draft.scans))
        draft = draft.recognised(
            ocr.engine_name(READER_VERSION), {scan.id: each for scan, each in zip(draft.scans, found, strict=True)}
        )
    document = document_of(name, draft)
    _write(document.text)
    for notice in document.notices:
        _note(notice)
    if recognised := [part.label for part in draft.parts if part.by_ocr]:
        _note(f"Read by OCR{within}: {', '.join(recognised)}.")
    for gap in document.unread:
        say(f"unread: {gap['part']}{within}: {gap['reason']}")
