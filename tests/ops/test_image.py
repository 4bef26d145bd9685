"""The Docker files, as far as they can be tried without an engine."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from perdure.core.spec.settings import Settings, Smtp

ROOT = Path(__file__).parents[2]


def copy_build_context(to):
    everything, *kept, caches = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert (everything, caches) == ("*", "**/__pycache__")
    assert all(re.fullmatch(r"![\w.]+", line) for line in kept), "Only plain names are understood here."
    to.mkdir()
    for path in (ROOT / line[1:] for line in kept):
        if path.is_dir():
            shutil.copytree(path, to / path.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(path, to)


@pytest.mark.slow
def test_the_package_builds_whole_from_the_files_that_the_image_gets(tmp_path):
    copy_build_context(context := tmp_path / "context")
    assert (context / re.search(r"-c (\S+)", (ROOT / "Dockerfile").read_text())[1]).exists()
    sources = {f"perdure/{path.relative_to(context)}" for path in context.glob("*/**/*") if path.is_file()}

    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=context, check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert sources - set(wheel.namelist()) == set()
        wheel.extractall(installed := tmp_path / "installed")

    command = "import perdure.sdk, perdure.app.cli.main as m; print(m.__file__); m.main()"
    env = os.environ | {"PYTHONPATH": str(installed)}
    said = subprocess.check_output([sys.executable, "-c", command, "--version"], cwd=tmp_path, env=env, text=True)
    assert said.splitlines() == [str(installed / "perdure/app/cli/main.py"), f"perdure {version('perdure')}"]


def test_compose_passes_on_the_settings_file_mail_and_proxies():
    services = YAML(typ="safe").load(ROOT / "compose.yaml")["services"]
    mail = {f"PERDURE_SMTP__{name.upper()}" for name in Smtp.model_fields}
    for service in (services["server"], services["worker"]):
        (folder,) = service["volumes"]
        assert (folder["target"], folder["read_only"]) == (service["working_dir"], True)
        assert service["env_file"] == [{"path": ".env", "required": False}]
        assert {*mail, "HTTPS_PROXY", "NO_PROXY"} <= set(service["environment"])
        own = {name.removeprefix("PERDURE_") for name in service["environment"] if name.startswith("PERDURE_")}
        assert {name.split("__")[0].lower() for name in own} <= set(Settings.model_fields)
