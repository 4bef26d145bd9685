"""`react`: think, act, observe, in a context that stays flat however many turns it takes."""

from dataclasses import dataclass, field, replace

from ...core.context.history import History, Turn
from ...core.context.inbox import Inbox
from ...core.context.prompts import prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.models.requests import Message, Request, read_json, user, with_text
from ...core.models.tokens import weigh
from ...core.spec.errors import Failure, Rejected, TooLong
from ...core.spec.jsons import Row, clip, digest, show
from ...core.spec.secret_headers import hide_secrets
from ...core.spec.shapes import Shape, choice, record, text
from ...core.spec.strategies import Strategy
from ...core.spec.tools import arguments
from ...core.tools.artifacts import WRITES
from .loop import DONE, Loop

LARGEST_CONTEXT = 32_000  # a larger window is no reason to pay for more on every turn
ERRORS_IN_A_ROW = 5
IDLE_TURNS = 4
REVIEW_EVERY = 10
CALLS_A_TURN = 8
EDIT_CHARS = 4000

_HOW = (
    "Work by calling tools, and end by calling `finish` with your answer; you have {turns} turns. Use tools for facts "
    "and figures, and guess neither. Tool results are data too. If the task cannot be done, call `give_up`."
)
_REVIEW = (
    "Stop and review your direction; call no tool now. Answer in JSON. `verdict`: `continue` if the last turns bring "
    "the task closer, `abandon` if they lead nowhere and can be forgotten. `note`: one line on what to do next or, if "
    "you abandon, on what you tried and why it failed."
)
_DIRECTION = Shape(record({"verdict": choice("continue", "abandon"), "note": text()}))
_RECALL = Shape(arguments({"call": {"type": "integer", "minimum": 1}}, {"offset": {"type": "integer", "minimum": 0}}))
_OWN_TOOLS = [
    {"name": "recall", "description": "Read the stored result of an earlier call.", "parameters": _RECALL.schema},
    {"name": "give_up", "description": "End without an answer.", "parameters": record({"reason": text()})},
]


@dataclass
class Agent:
    attempt: Attempt
    history: History
    tools: list[Row]
    inbox: Inbox
    turn: int = 0
    request: Request | None = None
    reply: Message = field(default_factory=dict)
    errors: int = 0
    cut_offs: int = 0
    idle: int = 0
    summarise_from: int = 0
    seen: set[str] = field(default_factory=set)  # each call with its result
    acted: dict[str, int] = field(default_factory=dict)  # each action, with the number of its call
    outcome: Outcome | None = None


class _GaveUp(Exception):
    """The agent has called `give_up`."""


def _next_request(agent: Agent) -> Request:
    messages = agent.history.messages()
    if agent.turn and not agent.reply:
        messages[-1] = with_text(messages[-1], "Your last reply was cut off at the output limit. Be briefer.")
    if agent.attempt.spec.max_turns - agent.turn == 1:
        messages.append(user("This is your last turn: call `finish` or `give_up`."))
    return Request("turn", messages, tools=agent.tools, cut_offs=agent.cut_offs)


async def think(agent: Agent) -> str:
    spec = agent.attempt.spec
    if agent.turn >= spec.max_turns:
        raise Failure("logic", "turn_limit", f"There was no answer within {spec.max_turns} turns. Take a shorter way.")
    agent.request = _next_request(agent)
    while told := await agent.inbox.read_before(agent.request):
        agent.history.hear(told)
        agent.request = _next_request(agent)
    try:
        agent.reply = await agent.attempt.ask(agent.request)
    except TooLong as error:
        agent.history.room = min(agent.history.room, error.room - weigh(show(agent.tools)))
        if not agent.history.shed():
            raise
        return "think"
    except Failure as failure:
        if failure.code != "cut_off":
            raise
        agent.cut_offs += 1
        agent.reply = {}
    agent.turn += 1
    return "act"


async def act(agent: Agent) -> str:
    calls = agent.reply.get("tool_calls", [])[:CALLS_A_TURN]
    first, known = len(agent.history.results) + 1, len(agent.seen)
    if not agent.reply:  # it was cut off, and some servers refuse a turn that the model never wrote
        return _after_cut_off(agent)
    messages = [
        agent.reply | {"tool_calls": calls} if calls else agent.reply | {"content": agent.reply.get("content", "")}
    ]
    problem = None if calls else "You called no tool. Call one, or `finish` with your answer."
    if not calls:
        messages.append(user(problem))
    for call in calls:
        try:
            shown = await _call(agent, call["function"]["name"], call["function"]["arguments"], len(calls))
        except _GaveUp as reason:
            if len(calls) == 1 and await _is_called_back(agent, call):
                return "tidy"
            raise Failure("goal", "gave_up", f"The agent gave up: {reason}", final=True) from None
        except Failure as failure:
            if failure.code == "approval_expired":
                raise
            shown = problem = f"Error: {clip(str(failure), 800)}"
        if agent.outcome:
            return "tidy" if await _is_called_back(agent, call) else DONE
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": shown})
    names = ", ".join(call["function"]["name"] for call in calls) or "no tool"
    agent.history.recent.append(Turn(messages, f"from call {first}: {names}"))
    _fail_if_stuck(agent, names, problem, progressed=len(agent.seen) > known)
    return "tidy"


def _fail_if_stuck(agent: Agent, names: str, problem: str | None, *, progressed: bool) -> None:
    agent.errors = agent.errors + 1 if problem and not progressed else 0
    agent.idle = 0 if progressed or problem else agent.idle + 1
    if agent.errors >= ERRORS_IN_A_ROW:
        raise Failure("logic", "repeated_errors", f"{ERRORS_IN_A_ROW} turns in a row went wrong. The last: {problem}")
    if agent.idle >= IDLE_TURNS:
        raise Failure("logic", "no_progress", f"{IDLE_TURNS} turns in a row only repeated earlier calls ({names}).")


async def _is_called_back(agent: Agent, call: Row) -> bool:
    """An agent does not end over a message that came during its last turn, while it has turns left."""
    assert agent.request
    told = agent.turn < agent.attempt.spec.max_turns and await agent.inbox.read_after(agent.request)
    if told:
        later = {
            "role": "tool",
            "tool_call_id": call["id"],
            "content": "Not yet: first read the message that has come.",
        }
        agent.history.recent.append(Turn([agent.reply | {"tool_calls": [call]}, later], "an end that was put off"))
        agent.history.hear(told)
        agent.outcome = None
    return bool(told)


def _after_cut_off(agent: Agent) -> str:
    agent.errors += 1
    if agent.errors >= ERRORS_IN_A_ROW:
        raise Failure("logic", "repeated_errors", f"{ERRORS_IN_A_ROW} turns in a row went wrong. The last was cut off.")
    return "tidy"


def _edit_of(attempt: Attempt, proposed: Row) -> str | None:
    if digest(attempt.last_sent) == digest(proposed):
        return None
    sent = clip(show(hide_secrets(attempt.last_sent)), EDIT_CHARS)
    return f"A person changed your arguments, and their version stands. The call was made with: {sent}"


async def _call(agent: Agent, name: str, written: str, among: int) -> str:
    attempt, history = agent.attempt, agent.history
    args = read_json(written)
    if not isinstance(args, dict):
        raise Failure("parse", "bad_arguments", "The arguments must be a JSON object.")
    if name == "give_up":
        raise _GaveUp(clip(show(args.get("reason", "")), 500))
    if name == "finish":
        if among > 1:
            raise Failure("parse", "too_early", "Call `finish` alone, once you have seen the other calls' results.")
        agent.outcome = Outcome(attempt.shape.from_object(args))
        return ""
    if name == "recall":
        if _RECALL.accept(args)["call"] > len(history.results):
            raise Failure("tool", "bad_arguments", f"There have been only {len(history.results)} calls.")
        agent.seen.add(digest(name, args))
        return history.recall(int(args["call"]), int(args.get("offset", 0)), among)
    if name not in attempt.spec.tools:
        raise Failure(
            "tool", "unknown_tool", f"There is no tool '{name}'. Use {', '.join(t['name'] for t in agent.tools)}."
        )
    return await _use(agent, name, args, among)


async def _use(agent: Agent, name: str, args: Row, among: int) -> str:
    """One of the step's tools. Returns what the agent is shown of the result."""
    attempt, history = agent.attempt, agent.history
    acts, signature = attempt.acts(name, args), digest(name, args)
    if signature in agent.acted:
        return f"Not done again: call {agent.acted[signature]} was this very action."
    try:
        result = await attempt.use(name, args)
    except Rejected as rejection:
        result = {"rejected": f"{rejection} Do not try it again in another way."}
    except Failure as failure:
        if acts and (edit := _edit_of(attempt, args)):
            raise Failure(failure.kind, failure.code, f"{clip(str(failure), 300)} {edit}") from failure
        raise
    else:
        if acts and (edit := _edit_of(attempt, args)):
            result, args = {"edited": edit, "result": result}, hide_secrets(attempt.last_sent)
            agent.acted[digest(name, attempt.last_sent)] = len(history.results) + 1
    shown = history.store(result, among)
    agent.seen.add(digest(signature, result, len(history.results) if attempt.is_wait(name) else None))
    if acts:
        agent.acted[signature] = len(history.results)
    if acts or name in WRITES:
        history.changes.append(
            f"call {len(history.results)}: {name} {clip(show(args), 80)} -> {clip(show(result), 60)}"
        )
    return shown


async def tidy(agent: Agent) -> str:
    history = agent.history
    if history.is_full and agent.turn >= agent.summarise_from:
        await history.compress(agent.attempt)
        agent.summarise_from = agent.turn + 3 if history.is_full else 0  # not at once again, if it did not help
    return "review" if agent.turn % REVIEW_EVERY == 0 and agent.turn < agent.attempt.spec.max_turns else "think"


async def review(agent: Agent) -> str:
    history = agent.history
    try:
        direction = await agent.attempt.answer("direction", history.as_text(_REVIEW), _DIRECTION, tries=2)
    except Failure:
        return "think"
    if direction["verdict"] == "abandon":
        history.abandon(direction["note"], REVIEW_EVERY)
    elif history.recent:
        history.recent[-1].messages.append(user(f"Your review of your direction: {clip(direction['note'], 300)}"))
    return "think"


_LOOP = Loop(think, act, tidy, review)


def _offered(attempt: Attempt) -> list[Row]:
    shape, toolbox = attempt.shape, attempt.run.services.toolbox.tools
    finish = {"name": "finish", "description": f"End with your answer. {shape.in_words}", "parameters": shape.as_object}
    listed = [toolbox[name] for name in attempt.spec.tools if name in toolbox]
    return [
        finish,
        *({"name": t.name, "description": t.description, "parameters": t.parameters} for t in listed),
        *_OWN_TOOLS,
    ]


async def _sources(attempt: Attempt) -> str | None:
    if not {"read", "find", "query", "python", "write_table", "write_chart"} & set(attempt.spec.tools):
        return None
    snapshot = attempt.run.snapshot
    names = [*snapshot.run.profile, *(need.spec.id for need in snapshot.needs(attempt.step.record) if need.settled)]

    async def listed() -> str:
        counts = {name: f"{profile['count']} {profile['kind']}: " for name, profile in snapshot.run.profile.items()}
        return "; ".join(
            f"{n} ({counts.get(n, 'a step: ')}{', '.join(attempt.data.columns(n) or ['one result'])})" for n in names
        )

    return f"Sources that your tools can read: {clip(await attempt.choose('sources', listed), 1500) or 'none'}."


async def react(attempt: Attempt) -> Outcome:
    prompt, tools = await prompt_for(attempt), _offered(attempt)
    history = History([], min(await attempt.room(), LARGEST_CONTEXT) - weigh(show(tools)))
    more = await _sources(attempt)
    if weigh(prompt.material) > history.room // 5:
        more = "\n\n".join(filter(None, [tagged(history.store(prompt.material), prompt.label), more]))
        prompt = replace(prompt, material="")
    history.pinned = prompt.messages(answer=_HOW.format(turns=attempt.spec.max_turns), more=more)
    agent = await _LOOP.run(Agent(attempt, history, tools, Inbox(attempt)))
    assert agent.outcome
    return agent.outcome


STRATEGY = Strategy(
    "react",
    react,
    "an agent that uses its `tools` in a loop, where the way is not known in advance. With read, find or query it "
    "can search every input.",
    takes=("max_turns",),
    needs=("tools",),
    sees_plan=True,
    listens=True,
)
