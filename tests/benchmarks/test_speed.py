import json
import subprocess
import sys
from pathlib import Path

import pytest

SPEED = Path(__file__).parents[2] / "benchmarks/speed.py"


@pytest.mark.slow
def test_the_benchmark_finds_that_a_plain_loop_pays_again_for_all_that_it_had_finished(tmp_path):
    command = [sys.executable, SPEED, "--only=crash", "--with=perdure", "--with=loop", "--scale=0.1", "--out", tmp_path]
    subprocess.run(command, check=True)

    crash = json.loads((tmp_path / "speed.json").read_text())["crash"]
    finished, again = crash["figures"]["finished_before_kill"], crash["figures"]["finished_calls_paid_again"]
    assert again["loop"] == finished["loop"] and finished["loop"][0] >= 64
    assert again["perdure"][0] <= 32 < finished["perdure"][0]  # only replies that were in flight and not yet recorded
    assert crash["machine"]["fsync"] == "on"
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
