import pytest

from perdure.app.cli.jobs import from_arguments
from perdure.core.spec.errors import Invalid

JOB = """goal: Count 5~kg.
plan:
  steps:
    - id: save
      action: Save it.
      strategy: tool
      tool: write_file
      args:
        name: a.txt
        content: "Weight:~5"
"""


def load(tmp_path, text):
    (tmp_path / "job.yaml").write_text(text.replace("~", "\u00a0"), "utf-8")
    return from_arguments(str(tmp_path / "job.yaml"), [], rows=False, model=None, thread_id=None).job


@pytest.mark.parametrize(
    ("clean", "pasted", "place"),
    [
        ("goal: ", "goal:~", "Line 1 .* column 6"),
        ("  steps", "~~steps", "Line 3 .* column 1"),
        ("- id", "-~id", "Line 4 .* column 6"),
        ("id: save", "id: save~", "Line 4 .* column 15"),
        ("        name", "        ~name", "Line 9 .* column 9"),
    ],
)
def test_a_no_break_space_that_changes_how_a_job_file_is_read_is_named(tmp_path, clean, pasted, place):
    with pytest.raises(Invalid, match=place.replace(".*", r"has a no-break space \(U\+00A0\) in")):
        load(tmp_path, JOB.replace(clean, pasted))


@pytest.mark.parametrize("first_line", ["", "was_revision: 3\n"])  # as `perdure job` prints it
def test_one_in_a_text_is_kept(tmp_path, first_line):
    job = load(tmp_path, first_line + JOB)
    assert (job.goal, job.plan.steps[0].args["content"]) == ("Count 5\u00a0kg.", "Weight:\u00a05")
