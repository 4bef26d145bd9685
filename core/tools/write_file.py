"""`write_file`: text as it is, or Markdown as a Word document."""

import asyncio

from ..spec.errors import Failure
from ..spec.jsons import Row, show
from ..spec.tools import ToolCall, arguments, own_tool
from ..spec.writable import format_problem
from ..system.parser_process import suffix_of
from .artifacts import NAME, REPLACES


async def _word(call: ToolCall, markdown: str) -> bytes:
    from ..exports.word_files import pictures_in, write_word

    pictures = {name: await call.data.artifact(name) for name in await asyncio.to_thread(pictures_in, markdown)}
    try:
        return await asyncio.to_thread(write_word, markdown, pictures)
    except ValueError as error:
        raise Failure("tool", "bad_document", str(error), final=True) from None


async def _write_file(call: ToolCall) -> Row:
    args = call.args
    if ("content" in args) == ("restore" in args):
        raise Failure("tool", "bad_arguments", "Give either `content` or `restore`.", final=True)
    if "restore" in args:
        content = await call.data.artifact(args["name"], args["restore"])
    elif problem := format_problem(args["name"]):
        raise Failure("tool", "bad_format", problem, final=True)
    elif suffix_of(args["name"]) == ".docx":
        content = await _word(call, show(args["content"]))
    else:
        content = show(args["content"]).encode()
    return await call.data.save(args["name"], content, args.get("replaces"))


WRITE_FILE = own_tool(
    "write_file",
    "Save `content` as a file for the user, or bring back an earlier version with `restore`. Returns {name, version}.",
    arguments(
        {"name": NAME},
        {"content": {"description": "Text; anything else is saved as JSON"}, "restore": {"type": "integer"}} | REPLACES,
    ),
    _write_file,
)
