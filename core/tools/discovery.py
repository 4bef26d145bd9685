"""Finds users' tools. A source that does not load is named in `Toolbox.broken`, and harms no other."""

import asyncio
import hashlib
import importlib
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from ..spec.errors import Failure, Invalid
from ..spec.settings import Settings
from ..spec.tools import Tool, Toolbox
from .functions import OwnTool, as_tool, is_tool
from .loops import Loops
from .manifests import open_manifest
from .runner import Runner
from .steps import LoadedCode, OwnStep
from .targets import compiled
from .versions import version_of

LOAD_SECONDS = 60
ENTRY_POINT_GROUP = "perdure.tools"
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what model servers accept

# Each with what it was made from, since two sources may offer the same one.
Found = list[tuple[object, Tool | LoadedCode]]


@asynccontextmanager
async def open_toolbox(settings: Settings, builtin: Iterable[Tool]) -> AsyncIterator[Toolbox]:
    installed = sorted(f"{point.module}:{point.attr or ''}" for point in entry_points(group=ENTRY_POINT_GROUP))
    modules: dict[str, set[str]] = defaultdict(set)  # each with the workspaces that may use it
    for workspace, sources in [("default", [*settings.tools, *installed]), *settings.workspace_tools.items()]:
        for source in sources:
            modules[source.removesuffix(":")].add(workspace)
    async with AsyncExitStack() as stack:
        loads = {source: _from_python(source, stack) for source in modules}
        loads |= {f"mcp.{name}": _from_mcp(name, settings, stack) for name in settings.mcp}
        outcomes = await asyncio.gather(*map(_or_reason, loads.values()))
        taken: dict[str, tuple[object, Tool]] = {tool.name: (tool, tool) for tool in builtin}
        code: dict[str, LoadedCode] = {}
        broken: dict[str, str] = {}
        for source, outcome in zip(loads, outcomes, strict=True):
            if isinstance(outcome, str):
                broken[source] = settings.redact(outcome)
            elif reason := _add(outcome, taken, code):
                broken[source] = settings.redact(reason)
            elif source in modules:
                _give_to(modules[source], outcome, taken, code)
        yield Toolbox({name: tool for name, (_, tool) in taken.items()}, broken, code)


def _give_to(
    workspaces: set[str], found: Found, taken: dict[str, tuple[object, Tool]], code: dict[str, LoadedCode]
) -> None:
    """Beside those that another source has given the same tool or step to."""
    for _, each in found:
        if isinstance(each, LoadedCode):
            code[each.name].workspaces = tuple(sorted({*code[each.name].workspaces, *workspaces}))
        else:
            origin, tool = taken[each.name]
            taken[each.name] = origin, replace(tool, workspaces=tuple(sorted({*(tool.workspaces or ()), *workspaces})))


async def _or_reason(load: Awaitable[Found]) -> Found | str:
    try:
        return await load
    except (Failure, Invalid) as error:
        return str(error)


def _add(found: Found, taken: dict[str, tuple[object, Tool]], code: dict[str, LoadedCode]) -> str | None:
    """Adds all of a source's tools and steps, or none and says why."""
    added: dict[str, tuple[object, Tool]] = {}
    steps = dict(code)
    for origin, tool in found:
        if not _NAME.fullmatch(tool.name):
            return f"{tool.name!r} cannot name a tool or a step. Use up to 64 of A-Z, a-z, 0-9, _ and -."
        if isinstance(tool, LoadedCode):
            if steps.setdefault(tool.name, tool).target is not tool.target:
                return f"There is already a step named {tool.name}. Give this one another name."
            continue
        holder = taken.get(tool.name, (origin, tool))
        if added.setdefault(tool.name, holder)[0] is not origin:
            return f"There is already a tool named {tool.name}. Give this one another name."
        try:
            validator_for(tool.parameters, Draft202012Validator).check_schema(tool.parameters)
        except SchemaError as error:
            return f"The parameters of {tool.name} are not valid JSON Schema: {error.message}"
    taken |= added
    code |= steps
    return None


async def _from_mcp(name: str, settings: Settings, stack: AsyncExitStack) -> Found:
    from .mcp import Server  # importing the client takes about a second

    server = Server(name, settings)
    stack.push_async_callback(server.close)
    return [(tool, tool) for tool in await server.tools(LOAD_SECONDS)]


async def _from_python(source: str, stack: AsyncExitStack) -> Found:
    runner, loops = Runner(), Loops()
    stack.callback(runner.close)
    stack.callback(loops.close)
    try:
        async with asyncio.timeout(LOAD_SECONDS):
            return await runner.call(lambda: _load(source, runner, loops))
    except TimeoutError:
        raise Invalid(f"Importing it took more than {LOAD_SECONDS} seconds. Move slow work into the tools.") from None


def _load(source: str, runner: Runner, loops: Loops) -> Found:
    if source.endswith(".json"):
        return _load_graphs(Path(source).expanduser().resolve(), loops)
    place, _, attribute = source.partition(":")
    module = _import(place)
    if attribute:
        value = getattr(module, attribute)
        offered = [(attribute, one) for one in (value if isinstance(value, list | tuple) else [value])]
    else:
        offered = _tools_in(module)
    if not offered:
        raise Invalid("It holds no tools. Put @tool or @step, from perdure.sdk, above a function.")
    targets = [one.target if isinstance(one, OwnTool | OwnStep) else one for _, one in offered]
    version = version_of([module, *(inspect.getmodule(each) for each in targets if inspect.isfunction(each))])

    def loaded(name: str, one: object) -> Tool | LoadedCode:
        if isinstance(one, OwnStep):
            return LoadedCode(one, name, version, module.__name__.partition(".")[0], loops)
        return replace(as_tool(one if isinstance(one, OwnTool) else OwnTool(one), name, runner), version=version)

    return [(one, loaded(name, one)) for name, one in offered]


def _load_graphs(manifest: Path, loops: Loops) -> Found:
    found: Found = []
    for name, listed in open_manifest(manifest).items():
        place, _, attribute = listed.path.rpartition(":")
        module = _import(place)
        if not hasattr(module, attribute):
            raise Invalid(f"The graph '{name}' is to be `{attribute}` in {place}, which has nothing of that name.")
        value = getattr(module, attribute)
        if isinstance(value, OwnStep):
            own = replace(value, name=name, description=listed.description or value.description)
        else:
            own = OwnStep(compiled(value), name, listed.description, builds_graph=True)
        found.append((value, LoadedCode(own, name, version_of([module]), module.__name__.partition(".")[0], loops)))
    return found


def _tools_in(module: ModuleType) -> list[tuple[str, Any]]:
    names = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
    offered = [(name, value) for name in names if isinstance(value := getattr(module, name), OwnStep) or is_tool(value)]
    wrapped = {id(value.target) for _, value in offered if isinstance(value, OwnTool | OwnStep)}
    return [(name, value) for name, value in offered if id(value) not in wrapped]


def _import(place: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    path = Path(place).expanduser().resolve()
    if not path.is_file():
        raise Invalid(f"There is no file {path}.")
    # Last on the path, so that the file finds its neighbours and hides no installed module.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Under a name of its own, since the file may well be called email.py or tools.py.
    package = f"_perdure_tools_{hashlib.sha256(bytes(path.parent)).hexdigest()[:16]}"
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    return importlib.import_module(f"{package}.{path.stem}")
