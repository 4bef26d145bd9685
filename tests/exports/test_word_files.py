import io

import docx
import pytest

from perdure.core.exports.word_files import write_word
from support.jobs import job

REPORT = """# Sales & <costs>

Up **12%** in *May*, see [the source](https://example.com/a).\x07

1. First
   - inner
2. Second

| Month | Sales |
|---|--:|
| 五月 | 1,200 |

3. Third

![Sales](a.png) ![Again](b.svg) ![Remote](https://example.com/c.png)
"""


def tool(name, /, **args):
    step = {"id": args["name"].replace(".", "_"), "action": "Save it.", "strategy": "tool", "tool": name}
    return step | {"args": args}


async def test_a_docx_name_gives_a_word_document_with_the_runs_charts(api):
    rows = [{"month": "May", "sales": 3}]
    charts = [tool("write_chart", name=name, source=rows, x="month", y="sales") for name in ("a.png", "b.svg")]
    report = tool("write_file", name="report.docx", content=REPORT) | {"depends_on": ["a_png", "b_svg"]}
    await api.finish(job(1, *charts, report))
    document = docx.Document(io.BytesIO((await api.http.get("/v1/runs/job/artifacts/report.docx")).content))
    assert [(p.style.name, p.text.strip()) for p in document.paragraphs if p.text] == [
        ("Heading 1", "Sales & <costs>"),
        ("Normal", "Up 12% in May, see the source."),
        ("List Number", "First"),
        ("List Bullet", "inner"),
        ("List Number", "Second"),
        ("List Number", "Third"),
        ("Normal", "Remote"),
    ]
    assert [run.text for run in document.paragraphs[1].runs if run.bold] == ["12%"]
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows][1] == ["五月", "1,200"]
    assert len(document.inline_shapes) == 2


async def test_a_format_that_cannot_be_written_is_refused_with_the_plan(api):
    reply = await api.http.post("/v1/runs", json=job(1, tool("write_file", name="report.PDF", content="x")))
    assert reply.status_code == 422
    assert "cannot make a .pdf file" in reply.text


def test_the_same_text_gives_the_same_bytes(monkeypatch):
    first = write_word("# A", {})
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert write_word("# A", {}) == first


def test_a_drawing_cannot_bring_in_a_file_of_this_machine(tmp_path):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{tmp_path}/private.png"/></svg>'
    with pytest.raises(ValueError, match="takes in other files"):
        write_word("![](a.svg)", {"a.svg": svg.encode()})
