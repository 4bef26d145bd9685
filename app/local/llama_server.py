"""A program that serves one GGUF file: its settings come on stdin, and its address goes to stdout.

It ends when stdin closes, which the kernel sees to however its parent dies.
"""

import json
import os
import sys

import xllamacpp

PROMPT_CACHE_MIB = 1024
TOKENS_AT_ONCE = 128  # of a prompt. It reports its progress only between these


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()  # pyright: ignore[reportAttributeAccessIssue]
    params.model.path = settings["weights"]
    params.n_ctx = settings["context_tokens"]
    params.n_parallel = 1  # on a CPU, more slots add memory and little speed
    attention = xllamacpp.llama_flash_attn_type  # pyright: ignore[reportAttributeAccessIssue]
    params.flash_attn_type = attention.LLAMA_FLASH_ATTN_TYPE_DISABLED  # on a CPU, it makes writing slower
    params.enable_reasoning = 0  # on a CPU, thinking takes minutes for each answer
    params.default_template_kwargs = {"enable_thinking": "false"}
    if threads := os.environ.get("OMP_NUM_THREADS"):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.n_batch = params.n_ubatch = TOKENS_AT_ONCE
    params.endpoint_slots = True
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["api_key"]]
    params.ui = False
    params.verbosity = 1  # errors only
    try:
        server = xllamacpp.Server(params)  # pyright: ignore[reportAttributeAccessIssue]
    except RuntimeError:
        sys.exit(1)  # llama.cpp has logged the cause
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # an orderly exit would wait for the reply under way


if __name__ == "__main__":
    main()
