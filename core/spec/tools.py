"""What a tool is. Tools hold no durability code: the journal and the effect ledger wrap every call."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any, Protocol

from .errors import Failure
from .extras import Extra
from .job import Grant, OutputField, Step
from .jsons import digest
from .row_keys import keys_of
from .settings import Settings

Args = dict[str, Any]
Marks = dict[str, str]  # of a row in a user's table: by column, hashes of what was last written there


class NotDone(Failure):
    """The tool is sure that nothing happened: a refused connection, a 4xx, a guard.

    Any other error from a tool that acts leaves the outcome unknown.
    """

    def __init__(self, code: str, message: str, *, final: bool = False, retry_after: float | None = None) -> None:
        super().__init__("tool", code, message, final=final)
        self.retry_after = retry_after


class Unreachable(NotDone):
    """The receiver is away. The item waits for it, however long, and uses up no attempt."""


class WrittenKeys(Protocol):
    """The keys of the rows that a step has written to one table."""

    def __aiter__(self) -> AsyncIterator[str]: ...

    async def add(self, keys: list[str]) -> None: ...

    async def take_back(self) -> None:
        """Forget those that `add` was the first to be given."""

    async def remove(self, keys: list[str]) -> None: ...

    async def marks(self, keys: list[str]) -> dict[str, Marks]: ...

    async def set_marks(self, changed: dict[str, Marks]) -> None: ...


class RunData(Protocol):
    """The run's inputs, results and artifacts, as one item's tools see them."""

    @property
    def workspace(self) -> str: ...

    def written(self, connection: str, table: str) -> WrittenKeys: ...

    def names(self) -> list[str]: ...

    def list_names(self) -> list[str]:
        """The lists of steps, as `STEP.FIELD`."""
        ...

    def rows(self, name: str, *, is_joined: bool = False) -> AsyncIterator[dict[str, Any]]: ...

    def entries(self, source: str, *, key: str | None = None, texts: bool = False) -> AsyncIterator["Entry"]: ...

    def cells(self) -> AsyncIterator[dict[str, Any]]: ...

    def table(self, source: str) -> AsyncIterator["Entry"]: ...

    def fields(self, source: str) -> list[OutputField]: ...

    def step_named(self, source: str) -> Step | None: ...

    def columns(self, source: str) -> list[str] | None: ...

    def origin(self, source: str) -> str:
        """The input or step whose rows the source's items came from in the first place."""
        ...

    def is_from_input(self, source: str) -> bool: ...

    def numbered_query_behind(self, source: str) -> str | None:
        """The input that has `sql` and no `key`, if the source is a query that can only pass its positions on."""
        ...

    def declared_types(self, source: str) -> Mapping[str, str | None]:
        """Of the origin's columns, where a database gave them."""
        ...

    @property
    def may_keep_rows(self) -> bool: ...

    async def keep_rows(self, spool: IO[bytes]) -> dict[str, Any]:
        """Store a query's result as the step's table. Returns the output that stands for it."""
        ...

    async def artifact(self, name: str, version: int | None = None) -> bytes: ...

    async def artifact_names(self) -> list[str]: ...

    async def save(self, name: str, content: bytes | IO[bytes] | None, replaces: int | None) -> dict[str, Any]: ...


@dataclass(frozen=True, slots=True)
class Entry:
    """One item of an input, of a step or of a list."""

    key: str
    value: Any
    input: Any = None
    evidence: dict[str, Any] | None = None
    error: str | None = None
    cells: dict[str, dict[str, Any]] | None = None
    unread: list[dict[str, Any]] | None = None
    identity: str | None = None  # only where its key is no more than its position
    label: str | None = None  # of a computed row in a fold's prompt, which is paid for again if that changes


@dataclass(frozen=True)
class ToolCall:
    args: Args
    grant: Grant
    settings: Settings
    data: RunData
    idempotency_key: str | None = None  # set for an action, and the same on every try
    contents: str | None = None  # what `Tool.contents` gave when the action was allowed
    accepted: frozenset[str] = frozenset()  # the hashes of the `Survey`'s concerns that a person has said yes to


@dataclass(frozen=True)
class Survey:
    """What a tool that sets a state finds at its target, before it acts."""

    has_drifted: bool = False  # the target lacks that state, so the action is due even if it was done before
    # Why a person must be asked, whatever the grant: sentences, each under a hash of all that is at stake.
    concerns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema; arguments are checked against it before `guard` and `run`
    run: Callable[[ToolCall], Awaitable[Any]]  # returns JSON
    needs_grant: bool = True
    acts: Callable[[Args], bool] = lambda _: True
    idempotent: bool = False
    verify: Callable[[ToolCall], Awaitable[bool]] | None = None
    # Raises NotDone for what the grant or the settings forbid, before a person is asked. Does no I/O.
    guard: Callable[[Args, Grant, Settings], None] = lambda *_: None
    # The host that an action goes to. Actions stop going to one that keeps leaving them in doubt.
    destination: Callable[[Args], str] = lambda _: ""
    # A hash of what the arguments only name, such as attachments. With other contents it is a changed action.
    contents: Callable[[ToolCall], Awaitable[str]] | None = None
    # What a person who is asked should see of those contents.
    preview: Callable[[ToolCall], Awaitable[Any]] | None = None
    # It sets a state, so only its last use counts, and with other contents it is done again under the same grant.
    overwrites: bool = False
    # For such a tool: a look at the target, which changes nothing. It may raise Unreachable.
    survey: Callable[[ToolCall], Awaitable[Survey]] | None = None
    goes_through_inputs: bool = False  # so it has an item's time, not a tool's
    # For code that cannot be stopped. Whether a call with this idempotency key still runs in this process:
    under_way: Callable[[str], bool] = lambda _: False
    # Waits for such a call and gives its result, without acting. Raises Failure if there is none.
    late_result: Callable[[ToolCall], Awaitable[Any]] | None = None
    version: str | None = None  # of the source of a user's own
    workspaces: tuple[str, ...] | None = None  # that may use it, if not all
    extra: Extra | None = None  # that it needs

    @property
    def is_outside(self) -> bool:
        """Whether it deals with more than the run's own data."""
        return self.needs_grant or self.version is not None


class Code(Protocol):
    """A user's graph or function that a step can name."""

    name: str
    description: str
    parameters: list[str]
    version: str
    workspaces: tuple[str, ...]  # that may use it

    @property
    def tool_names(self) -> set[str]:
        """Of the LangChain tools that it is known to run. It may make others as it goes."""
        ...

    def problem(self, args: Args) -> str | None: ...


@dataclass(frozen=True)
class Toolbox:
    tools: Mapping[str, Tool]
    broken: Mapping[str, str]  # a module or MCP server that did not load, and why
    code: Mapping[str, Code] = field(default_factory=dict)

    def of_workspace(self, workspace: str) -> "Toolbox":
        tools = {
            name: tool for name, tool in self.tools.items() if tool.workspaces is None or workspace in tool.workspaces
        }
        code = {name: each for name, each in self.code.items() if workspace in each.workspaces}
        return Toolbox(tools, self.broken, code)

    @property
    def versions(self) -> dict[str, str]:
        """Of all that is the user's own, under names such as `tool send` and `code triage`."""
        tools = {f"tool {name}": tool.version for name, tool in self.tools.items() if tool.version}
        return tools | {f"code {name}": code.version for name, code in self.code.items()}


def reads(_: Args) -> bool:
    return False


def arguments(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def own_tool(
    name: str,
    description: str,
    parameters: dict[str, Any],
    run: Callable[[ToolCall], Awaitable[Any]],
    extra: Extra | None = None,
) -> Tool:
    """A tool that touches nothing outside the run."""
    return Tool(name, description, parameters, run, needs_grant=False, acts=reads, extra=extra)


def as_row(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"value": value}


def listed_rows(values: list[Any]) -> list[Entry]:
    return [
        Entry(str(position), value, identity=digest(value)) if key is None else Entry(key, value, label=str(position))
        for position, (key, value) in enumerate(zip(keys_of(values), values, strict=True), 1)
    ]


def lone_rows(entry: Entry) -> list[Entry]:
    """The result of a one-item step as a table. If it is just a list of rows, those."""
    lone = list(as_row(entry.value).values())
    if len(lone) == 1 and isinstance(lone[0], list) and all(isinstance(row, dict) for row in lone[0]):
        return [replace(row, unread=entry.unread) for row in listed_rows(lone[0])]
    return [entry]
