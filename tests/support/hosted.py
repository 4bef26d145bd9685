"""A stand-in for OpenAI as it behaves today: its models reason, want the Responses API for tools, and bill for caching.

No provider can be reached from the tests, so all that goes in or out is held to the types of the `openai` package.
"""

import itertools
import time
from collections.abc import Iterator
from functools import cache

from aiohttp import web
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from .outside import Asked, Outside, http_error

REASONER = "gpt-6-luna"
NEEDS_RESPONSES = (
    "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def _spelled_out(value):
    if isinstance(value, dict):
        return {name: _spelled_out(part) for name, part in value.items()}
    return [_spelled_out(part) for part in value] if isinstance(value, list | Iterator) else value


def check_params(kind, params):
    """Pydantic checks iterables only as they are read, and drops the fields that a type lacks."""
    assert _spelled_out(_adapter(kind).validate_python(params)) == params, "The request has fields that its type lacks."


def _as_chat(body):
    """So that one script serves both APIs."""
    messages = []
    for item in body["input"]:
        match item["type"]:
            case "message":
                messages.append({"role": item["role"], "content": item["content"]})
            case "function_call":
                messages.append({"role": "assistant", "tool_calls": [{"id": item["call_id"], "function": item}]})
            case "function_call_output":
                messages.append({"role": "tool", "content": item["output"]})
    chat = {"messages": messages, "max_tokens": body["max_output_tokens"]}
    chat["tools"] = [{"function": tool} for tool in body.get("tools", [])]
    if wanted := body.get("text", {}).get("format"):
        chat["response_format"] = {"type": wanted["type"], "json_schema": wanted}
    return body | chat


def _with_ids(item):
    """The package's type for an earlier answer wants what only a stored one has. The API takes it without."""
    return {"id": "msg", "status": "completed"} | item if item.get("role") == "assistant" else item


class Hosted(Outside):
    def __init__(self):
        super().__init__()
        self.thinks = 50  # tokens, before each answer
        self.has_flex = True
        self.has_new_key = False  # so that it cannot read its earlier reasoning
        self.bills = []  # the usage and tier of each answer
        self.mistakes = []  # requests that the package's types refuse
        self._cached, self.thoughts, self._ids = set(), {}, itertools.count()

    async def __aexit__(self, *error):
        await super().__aexit__(*error)
        assert not self.mistakes

    def model_routes(self):
        return [web.post("/v1/chat/completions", self._serve), web.post("/v1/responses", self._serve)]

    async def _serve(self, request):
        reply = await self.answer(request.path, await request.json(), dict(request.headers))
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def answer(self, path, body, headers, tier=None):
        try:
            return await (self._respond if path.endswith("responses") else self._chat)(body, headers, tier)
        except (AssertionError, ValueError) as mistake:
            self.mistakes.append(str(mistake)[:2000])
            return http_error(401, f"The stand-in found a mistake: {mistake}")

    async def _chat(self, body, headers, tier):
        check_params(CompletionCreateParamsNonStreaming, body)
        if "max_tokens" in body:
            return http_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if body.get("tools") and body.get("reasoning_effort") != "none":
            return http_error(400, NEEDS_RESPONSES, param="reasoning_effort")
        reply = await self._think(Asked(body, headers), tier)
        if isinstance(reply, dict):
            reply |= {"id": "c", "object": "chat.completion", "created": int(time.time()), "model": body["model"]}
            ChatCompletion.model_validate(reply)
        return reply

    async def _respond(self, body, headers, tier):
        check_params(ResponseCreateParamsNonStreaming, body | {"input": list(map(_with_ids, body["input"]))})
        assert body["store"] is False
        sent_back = [item for item in body["input"] if item["type"] == "reasoning"]
        if any(self.has_new_key or self.thoughts.get(item["id"]) != item["encrypted_content"] for item in sent_back):
            return http_error(400, "The encrypted content could not be verified.", code="invalid_encrypted_content")
        reply = await self._think(Asked(_as_chat(body), headers), tier)
        if not isinstance(reply, dict):
            return reply
        (choice,), number = reply["choices"], next(self._ids)
        thought = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        if "reasoning.encrypted_content" in body.get("include", []):
            thought["encrypted_content"] = self.thoughts[thought["id"]] = f"gAAAA{number}" + "x9" * 3 * self.thinks
        output = [thought]
        if text := choice["message"].get("content"):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append(
                {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
            )
        for call in choice["message"].get("tool_calls", []):
            output.append(
                {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}"} | call["function"]
            )
        usage = {k.replace("prompt", "input").replace("completion", "output"): v for k, v in reply["usage"].items()}
        response = {"id": f"resp_{number}", "object": "response", "created_at": time.time(), "model": body["model"]}
        response |= {"output": output, "usage": usage, "service_tier": reply["service_tier"], "status": "completed"}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        if choice["finish_reason"] == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        Response.model_validate(response)
        return response

    async def _think(self, asked, tier):
        if asked.body.get("service_tier") == "flex" and not self.has_flex:
            return http_error(400, "Flex is not available for this model.", param="service_tier")
        reply = await self.complete(asked)
        if not isinstance(reply, dict):
            return reply
        cap, read, written = asked.size - asked.prompt_tokens, asked.prompt_tokens, reply["usage"]["completion_tokens"]
        thought = min(self.thinks, cap)
        if self.thinks + written > cap:
            written = cap - thought
            reply["choices"][0] |= {"message": {"role": "assistant", "content": ""}, "finish_reason": "length"}
        usage = {
            "prompt_tokens": read,
            "completion_tokens": thought + written,
            "total_tokens": read + thought + written,
        }
        usage |= {
            "prompt_tokens_details": self._cache(asked),
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        served = asked.body.get("service_tier", "default")
        self.bills.append((usage, tier or served))
        return reply | {"usage": usage, "service_tier": served}

    def _cache(self, asked):
        """Up to each mark, or else the whole prompt, is read from the cache or written to it."""
        opening, marked = "", ""
        for message in asked.body["messages"]:
            content = message.get("content") or ""
            for part in [{"text": content}] if isinstance(content, str) else content:
                opening += part.get("text", "")
                marked = opening if "prompt_cache_breakpoint" in part else marked
        if asked.body.get("prompt_cache_options", {}).get("mode") != "explicit":
            marked = opening
        tokens = len(marked) // 4 if len(marked) >= 4 * 1024 else 0
        read = max((len(each) // 4 for each in self._cached if marked.startswith(each)), default=0)
        if tokens:
            self._cached.add(marked)
        return {"cached_tokens": read, "cache_write_tokens": tokens - read}

    @property
    def bill(self):
        """In dollars, by the list prices of `REASONER`."""
        total = 0
        for usage, tier in self.bills:
            cached, written = (usage["prompt_tokens_details"][name] for name in ("cached_tokens", "cache_write_tokens"))
            read = 0.1 * (usage["prompt_tokens"] - cached - written) + 0.01 * cached + 0.125 * written
            is_long = usage["prompt_tokens"] > 272_000
            cost = read * (2 if is_long else 1) + usage["completion_tokens"] * (0.75 if is_long else 0.5)
            total += cost / 1e6 * (0.5 if tier in ("flex", "batch") else 1)
        return total
