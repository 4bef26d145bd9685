import pytest

from perdure.core.compute import python
from perdure.core.compute.python import run_python
from perdure.core.spec.errors import Failure


async def test_the_last_expression_and_what_was_printed():
    code = "print(len(rows))\nsum(row['n'] for row in rows)"
    assert await run_python(code, {"rows": [{"n": 1}, {"n": 2**70}]}) == {"result": 2**70 + 1, "printed": "2\n"}


async def test_results_become_json():
    code = "import datetime, decimal\n{1: (datetime.date(2030, 1, 2), decimal.Decimal('0.10'), {3}, float('nan'))}"
    assert (await run_python(code, {}))["result"] == {"1": ["2030-01-02", "0.10", [3], None]}


async def test_nothing_is_kept_between_calls():
    assert await run_python("kept = 1", {}) == {"result": None, "printed": ""}
    with pytest.raises(Failure, match="NameError"):
        await run_python("kept", {})


async def test_the_modules_that_errors_offer_exist():
    assert (await run_python(f"import {python.MODULES}\nmath.floor(1.5)", {}))["result"] == 1


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("print('so far')\n1 / 0", r"(?s)line 2.*ZeroDivisionError.*so far"),
        ("def (", "SyntaxError"),
        ("import pandas", "can be imported: collections"),
        ("import socket", "ModuleNotFoundError"),
        ("def down(): down()\ndown()", "Use a loop"),
        ("loop = []\nloop.append(loop)\n{'a': b'\\xff', 'b': loop}", "not JSON"),
    ],
)
async def test_an_error_says_what_to_mend(code, advice):
    with pytest.raises(Failure, match=advice) as failed:
        await run_python(code, {})
    assert (failed.value.kind, failed.value.code, failed.value.final) == ("tool", "python_failed", False)


async def test_files_are_out_of_reach(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("mine")
    for code in ("open(path).read()", "open(path, 'w').write('theirs')"):
        with pytest.raises(Failure, match="no files here"):
            await run_python(code, {"path": str(path)})
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("'a' * 10**10", "memory limit"),
        ("print('a' * 1_000_001)", "MemoryError"),
        ("'a' * 10_000_001", "result is over"),
    ],
)
async def test_memory_and_output_are_bounded(code, cause):
    with pytest.raises(Failure, match=cause) as failed:
        await run_python(code, {})
    assert failed.value.code == "python_too_costly"


async def test_time_is_bounded(monkeypatch):
    monkeypatch.setattr(python, "MAX_SECONDS", 0.5)
    with pytest.raises(Failure, match="time") as failed:
        await run_python("while True: pass", {})
    assert failed.value.code == "python_too_costly"


async def test_a_name_that_python_cannot_use_is_refused():
    with pytest.raises(Failure, match="'my-rows'"):
        await run_python("1", {"my-rows": []})
