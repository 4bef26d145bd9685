"""What the built-in model is doing within a call, which on a CPU can take minutes."""

import httpx2

from ...core.spec.settings import ModelSettings


async def activity_of(server: ModelSettings, http: httpx2.AsyncClient) -> str | None:
    """None while it is idle, or does not say."""
    key = server.api_key.get_secret_value() if server.api_key else ""
    address = f"{(server.base_url or '').removesuffix('/v1')}/slots"
    try:
        slots = (await http.get(address, headers={"Authorization": f"Bearer {key}"})).raise_for_status().json()
    except httpx2.HTTPError:
        return None
    busy = next((slot for slot in slots if slot["is_processing"]), None)
    if busy is None:
        return None
    if written := busy["next_token"][0]["n_decoded"]:
        return f"writing: {written:,} tokens"
    return f"reading: {busy['n_prompt_tokens_cache'] + busy['n_prompt_tokens_processed']:,} tokens"
