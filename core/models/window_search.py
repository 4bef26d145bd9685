"""Finding a server's window before the first long prompt: by asking it, or else by seeing how much of one it reads."""

import itertools
import secrets
from dataclasses import replace

from . import model_list
from .context_window import SMALLEST
from .dialect import Dialect
from .faults import Fault
from .model import Model
from .probes import PROBE, Prober
from .requests import Request, user

LONG = 1500  # tokens; no server's window is smaller than this and an answer
MARGIN = 1.25  # for the error of a prompt's estimate
_WORDS = (" the", " and", " for", " you", " not", " all", " one")  # a token each, in any tokenizer


def is_in_doubt(model: Model, request: Request) -> bool:
    window, tokens = model.context_window, model.estimate(request)
    if tokens < LONG:
        return False
    return window.is_to_be_asked or (window.may_cut and window.read_whole < min(MARGIN * tokens, _longest_test(model)))


def _longest_test(model: Model) -> int:
    return model.window * 9 // 10


async def find_window(prober: Prober, model: Model, dialect: Dialect, request: Request, *, is_retry: bool) -> None:
    """Raises the Fault of a server that is busy or out."""
    window = model.context_window
    if window.is_to_be_asked:
        await ask_server(prober, model, dialect)
    if is_in_doubt(model, request):
        # Twice the need, so that few tests serve a job. If that has failed, its size must not be the cause again.
        wanted = int(model.estimate(request) * (MARGIN if is_retry else 2)) + 1
        await _test(prober, model, dialect, min(wanted, _longest_test(model)))


async def ask_server(prober: Prober, model: Model, dialect: Dialect) -> None:
    window = model.context_window
    window.listed = await model_list.listed_window(model.chat, model.name)
    if window.listed is None and model.profile.may_cut_prompts and await model_list.is_ollama(model.chat):
        await _tokens_read(prober, model, dialect, PROBE)  # which loads the model
        window.listed = await model_list.loaded_window(model.chat, model.name)
    window.is_to_be_asked = False
    window.may_cut = window.may_cut and window.listed is None


async def _test(prober: Prober, model: Model, dialect: Dialect, tokens: int) -> None:
    window = model.context_window
    # It begins anew each time, since some servers do not count what they have cached.
    filler = secrets.token_hex(4) + "".join(itertools.islice(itertools.cycle(_WORDS), tokens))
    test = replace(PROBE, messages=[user(filler, PROBE.messages[0]["content"])])
    read = await _tokens_read(prober, model, dialect, test)
    if read is None or read < SMALLEST:  # it refuses what is too long, or else its usage says nothing
        window.may_cut = False
    elif read < 0.97 * tokens:
        window.narrow(read)
        window.may_cut = False
    else:
        window.read_whole = tokens


async def _tokens_read(prober: Prober, model: Model, dialect: Dialect, request: Request) -> int | None:
    """Or the window that a refusal states."""
    try:
        used = (await prober.ask(model, dialect, request)).used
    except Fault as fault:
        if fault.kind in ("throttled", "broken", "unusable"):
            raise
        return fault.window
    return used.input if used.reported else None
