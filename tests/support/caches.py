"""What a process reads once in its life, and so the tests would read a thousand times."""

import os
import ssl
import sys
from functools import cache
from importlib.metadata import entry_points

from perdure.core.tools import discovery

_create = ssl.create_default_context


@cache
def _shared_context(_authorities, **options):
    return _create(**options)


def _create_once(*purpose, **options):
    if purpose:
        return _create(*purpose, **options)
    return _shared_context((os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")), **options)


@cache
def _entry_points(_path, **selection):
    return entry_points(**selection)


def read_once():
    """The system's certificates, and the installed packages' entry points."""
    ssl.create_default_context = _create_once
    discovery.entry_points = lambda **selection: _entry_points(tuple(sys.path), **selection)
