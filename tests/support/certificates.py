"""Reading the system's certificates takes 40 ms, and every HTTP client does it when it is made."""

import os
import ssl
from functools import cache

_create = ssl.create_default_context


@cache
def _shared(_authorities, **options):
    return _create(**options)


def _create_once(*purpose, **options):
    if purpose:
        return _create(*purpose, **options)
    return _shared((os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")), **options)


def read_certificates_once():
    ssl.create_default_context = _create_once
