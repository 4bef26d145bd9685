"""A damaged langgraph.json gives its graphs, or a reason."""

import json
import os
import sys

import pytest

from perdure.core.spec.errors import Invalid
from perdure.core.tools.manifests import open_manifest

from .rounds import ODD, damaged, holds, pieces

WHOLE = {"graphs": {"a": "./desk/a.py:graph", "b": {"path": "desk.a:graph"}}, "dependencies": ["."], "env": ".env"}
LONG = "a" * 300
SCRAPS = [*pieces(r'" , : { [ / . \\ \u0000 \ud800 = é // desk latin.env null'), LONG]
PLACES = pieces(f". desk latin.env wide.env no.env .\x00 ./{LONG}.py:g ./desk/a.py: \x00.py:g")
VALUES = [*ODD, *PLACES, *(each for place in PLACES for each in ([place], {"a": place}, {"": place}, {"a=b": place}))]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def test_a_damaged_manifest_is_read_or_refused(tmp_path, monkeypatch):
    (tmp_path / "desk").mkdir()
    for name, content in {"desk/__init__.py": b"", "desk/a.py": b"", ".env": b"A=b", "latin.env": b"A=\xe9"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "wide.env").write_text("A=b", "utf-16")
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(os.environ)

    def make(draw):
        if draw.random() < 0.5:
            return damaged(draw, json.dumps(WHOLE), SCRAPS).encode(draw.choice(ENCODINGS))
        return json.dumps(WHOLE | {draw.choice(list(WHOLE)): draw.choice(VALUES)}).encode()

    def check(content):
        (path := tmp_path / "langgraph.json").write_bytes(content)
        try:
            return all(":" in graph.path for graph in open_manifest(path).values())
        except Invalid as refusal:
            assert 10 < len(str(refusal)) < 20_000
            return False
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]

    assert 0.05 < holds(check, make, 400) < 0.9


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_manifest_and_its_variables_are_read_as_windows_saves_them(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(os, "environ", {})
    (path := tmp_path / "langgraph.json").write_text('{"graphs": {"a": "desk:graph"}, "env": ".env"}', encoding)
    (tmp_path / ".env").write_text("FIRST=a\nSECOND=b\n", encoding, newline="\r\n")
    assert list(open_manifest(path)) == ["a"] and os.environ.items() >= {"FIRST": "a", "SECOND": "b"}.items()
