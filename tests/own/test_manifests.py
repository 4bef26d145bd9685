"""The variables of a langgraph.json, which are set for the whole process."""

import json
import os

import pytest

from perdure.core.spec.errors import Invalid
from perdure.core.tools.manifests import open_manifest


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"OF_THE_PROCESS": "kept"})

    def load(name, **variables):
        (path := tmp_path / f"{name}.json").write_text(json.dumps({"graphs": {name: "desk:graph"}, "env": variables}))
        open_manifest(path)

    return load


def test_a_graph_is_not_given_the_value_of_another_manifest_in_place_of_its_own(load):
    load("sales", CRM_KEY="sales", REGION="north", OF_THE_PROCESS="sales")
    load("legal", REGION="north", OF_THE_PROCESS="legal")
    with pytest.raises(Invalid, match=r"sales\.json has set CRM_KEY to another value"):
        load("support", FIRST="a", CRM_KEY="support")
    assert [os.environ.get(name) for name in ("OF_THE_PROCESS", "CRM_KEY", "FIRST")] == ["kept", "sales", None]


def test_a_manifest_does_not_send_the_calls_of_other_jobs_elsewhere(load):
    names = {"LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "https_proxy", "PERDURE_MODEL"}
    load("sales", **dict.fromkeys(names, "true"))
    assert not names & os.environ.keys()
