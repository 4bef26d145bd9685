"""What a LangChain tool returned, as the JSON that is recorded, and back.

A later attempt is given the result too. Its call has another id and its state other messages, so the record holds
neither.
"""

import base64
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, message_to_dict, messages_from_dict
from langgraph.types import Command, Send

from ..durable.actions.ledger import is_assumed
from ..spec.errors import Failure
from ..spec.jsons import Row, show
from .serializer import dumped, reader
from .session import plain

_KIND = "$"


@dataclass(frozen=True)
class Recording:
    call_id: str | None
    state: Row  # as the tool is shown it

    def written(self, output: object) -> Row:
        if isinstance(output, ToolMessage) and output.artifact is None and not output.additional_kwargs:
            failed = {"failed": True} if output.status == "error" else {}
            return {"content": plain(output.content, fallback=str)} | failed
        try:
            return {"output": self._written(output)}
        except Failure:  # it has run all the same
            return {"content": plain(getattr(output, "content", output), fallback=str)}

    def restored(self, recorded: Any, name: str) -> Any:
        match recorded:
            case {"output": output}:
                return self._restored(output)
            case {"content": content}:
                status = "error" if recorded.get("failed") else "success"
                return ToolMessage(content, name=name, tool_call_id=self.call_id, status=status)
        text = "This was done, but its result was lost." if is_assumed(recorded) else show(recorded)
        return ToolMessage(text, name=name, tool_call_id=self.call_id)

    def _written(self, value: object) -> Any:
        if type(value) is str and value == self.call_id:
            return {_KIND: "call"}
        if value is None or type(value) in (str, int, float, bool):
            return plain(value)
        if type(value) is list:
            return [self._written(each) for each in value]
        if type(value) is dict and _KIND not in value and all(type(name) is str for name in value):
            repeats_state = value.keys() >= self.state.keys()
            return {name: self._entry(name, part, repeats_state=repeats_state) for name, part in value.items()}
        if isinstance(value, Command):
            parts = {name: self._written(getattr(value, name)) for name in ("graph", "update", "resume", "goto")}
            return {_KIND: "command"} | parts
        if isinstance(value, Send):
            return {_KIND: "send", "node": value.node, "arg": self._written(value.arg)}
        if isinstance(value, BaseMessage):
            message = message_to_dict(value)
            if isinstance(value, ToolMessage):  # the dump has made a dict of it
                message["data"]["artifact"] = value.artifact
            return {_KIND: "message", "type": message["type"], "data": self._written(message["data"])}
        kind, content = dumped(value)
        return {_KIND: "serialized", "type": kind, "data": base64.b64encode(content).decode()}

    def _entry(self, name: str, value: object, *, repeats_state: bool) -> Any:
        """A hand-over passes the whole state on, with a message added."""
        known = self.state.get(name)
        if isinstance(known, list) and isinstance(value, list) and known and isinstance(known[0], BaseMessage):
            if value[: len(known)] == known:
                return {_KIND: "state", "name": name, "more": self._written(value[len(known) :])}
        elif repeats_state and name in self.state and value is known:
            return {_KIND: "state", "name": name}
        return self._written(value)

    def _restored(self, value: object) -> Any:
        if isinstance(value, list):
            return [self._restored(each) for each in value]
        if not isinstance(value, dict):
            return value
        parts = {name: self._restored(part) for name, part in value.items()}
        match parts.pop(_KIND, None):
            case "call":
                return self.call_id
            case "command":
                return Command(**parts)
            case "send":
                return Send(**parts)
            case "state":
                known = self.state.get(parts["name"])
                return [*(known or ()), *parts["more"]] if "more" in parts else known
            case "message":
                return messages_from_dict([parts])[0]
            case "serialized":
                return reader().loads_typed((parts["type"], base64.b64decode(parts["data"])))
        return parts
