"""The proxy that the environment names, by curl's conventions: `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY`, `NO_PROXY`."""

import ipaddress
from contextlib import suppress
from urllib.request import getproxies_environment, proxy_bypass

from yarl import URL


def proxy_for(url: URL) -> URL | None:
    proxies = getproxies_environment()
    named = proxies.get(url.scheme) or proxies.get("all")
    if (
        not named
        or proxy_bypass(f"{url.host_subcomponent}:{url.port}")
        or _in_exempt_network(url, proxies.get("no", ""))
    ):
        return None
    return URL(named if "://" in named else f"http://{named}")


def _in_exempt_network(url: URL, exempt: str) -> bool:
    for entry in exempt.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host or "") in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False
