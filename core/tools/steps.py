"""Users' graphs and functions as the code of steps: declaring one, and what is known of it once it is loaded."""

import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pydantic

from ..spec.errors import Failure, Invalid
from ..spec.job import explain
from ..spec.tools import Args
from .factories import Factory, is_factory
from .loops import Loops
from .reach import Reach
from .targets import is_a


@dataclass(frozen=True, eq=False)
class OwnStep:
    """What `perdure.sdk.step` declares. It can still be called, or used as the graph that it is."""

    target: Any
    name: str | None = None
    description: str | None = None
    builds_graph: bool = False  # a function is known to be a graph factory

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.target(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "target":
            raise AttributeError(name)
        return getattr(self.target, name)


class Function:
    """Takes `args` by name, each as its type. A sole parameter that `args` does not name takes them all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._signature = function, inspect.signature(function, eval_str=True)
        self._adapters: dict[str, pydantic.TypeAdapter[Any]] = {}
        for name, parameter in self._signature.parameters.items():
            if parameter.annotation is not parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
                with contextlib.suppress(pydantic.PydanticUserError):  # such as `typing.TypedDict`, before Python 3.12
                    self._adapters[name] = pydantic.TypeAdapter(parameter.annotation)

    @property
    def parameters(self) -> list[str]:
        return list(self._signature.parameters)

    def bind(self, args: Args) -> inspect.BoundArguments:
        match list(self._signature.parameters.values()):
            case [only] if only.name not in args and only.default is only.empty and _takes_a_record(only):
                return self._signature.bind(args)
        return self._signature.bind(**args)

    def __call__(self, args: Args) -> Any:
        bound = self.bind(args)
        for name in self._adapters.keys() & bound.arguments.keys():
            try:
                bound.arguments[name] = self._adapters[name].validate_python(bound.arguments[name])
            except pydantic.ValidationError as error:
                message = f"The argument '{name}' is wrong: {explain(error.errors())}"
                raise Failure("input", "bad_arguments", message, final=True) from None
        return self.function(*bound.args, **bound.kwargs)


def _takes_a_record(parameter: inspect.Parameter) -> bool:
    by_position = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    return by_position and parameter.annotation not in (str, int, float, bool)


class LoadedCode:
    def __init__(self, own: OwnStep, variable: str, version: str, package: str, loops: Loops) -> None:
        """`package` is the name under which its folder was imported, which differs from machine to machine."""
        self.name, self.version, self.package, self.loops = own.name or variable, version, package, loops
        self.target, self.function, self.factory = own.target, None, None
        self.workspaces: tuple[str, ...] = ()
        self.reach = Reach.of(own.target, package)
        if is_a(own.target, "langgraph.", "Pregel"):
            check_graph(self.name, own.target)
            builder = getattr(own.target, "builder", None)
            self.parameters = list(builder.schemas[builder.input_schema]) if builder else []
            self.description = own.description or "A graph."
        elif callable(own.target) and (own.builds_graph or is_factory(own.target)):
            self.factory, self.parameters = Factory(self.name, own.target), []
            self.description = own.description or inspect.getdoc(own.target) or "A graph."
        elif (
            not callable(own.target)
            or inspect.isgeneratorfunction(own.target)
            or inspect.isasyncgenfunction(own.target)
        ):
            raise Invalid(f"{self.name} must be a compiled LangGraph graph, or a function that returns its result.")
        else:
            self.function = Function(own.target)
            self.parameters = self.function.parameters
            self.description = own.description or inspect.getdoc(own.target) or "A function."

    @property
    def tool_names(self) -> set[str]:
        return self.reach.tool_names

    def problem(self, args: Args) -> str | None:
        try:
            if self.function:
                self.function.bind(args)
        except TypeError as error:
            return f"{error} (it takes: {', '.join(self.parameters) or 'nothing'})"
        return None


def check_graph(name: str, graph: Any) -> None:
    for _, each in [("", graph), *graph.get_subgraphs(recurse=True)]:
        if getattr(each, "interrupt_before_nodes", None) or getattr(each, "interrupt_after_nodes", None):
            raise Invalid(
                f"{name} has interrupt_before or interrupt_after, which ask nothing. Call interrupt() in a node."
            )
