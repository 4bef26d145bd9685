"""Coming back to a job: more files, its history, its nights and its forks. Every document here is fictional."""

from playwright.async_api import expect

from support.browser import button, drop, link, sign_in_as_ana_beside_bo, text_file
from support.jobs import EXTRACT, SAVE, job


async def commit(page, action, *previewed, at_once=False):
    dialog = page.get_by_role("dialog")
    if not at_once:
        await button(dialog, "See what it costs").click()
    for words in previewed:
        await expect(dialog.locator(".preview")).to_contain_text(words)
    await button(dialog, action).click()
    await expect(dialog).to_have_count(0)


async def test_files_are_added_replaced_and_removed_and_history_compares_and_takes_back(page, api, outside, tmp_path):
    files = [await api.upload("a.txt", b"#1#"), await api.upload("b.txt", b"")]
    await api.finish(job(0, EXTRACT, SAVE, inputs={"notes": {"files": files}}), "partial")
    cells, panel = page.locator("td[data-label=about] span"), page.get_by_label("Chosen cell")
    await page.goto("/#/runs/job")
    await link(page, "1 file was not wholly read").click()
    await button(page, "b.txt").click()
    await button(panel, "Replace the file").click()
    await page.get_by_label("The file in its place").set_input_files(text_file("mended.txt", "#2#"))
    await commit(page, "Replace it", "0 new, 1 changed", "1 item of extract at most")
    await link(page, "Results").click()
    await expect(cells).to_have_text(["answer 1", "answer 2"])

    (week := tmp_path / "week").mkdir()
    for name, text in {"c.txt": "#3#", "d.txt": "#4#"}.items():
        (week / name).write_text(text)
    await drop(page, page.get_by_role("heading", level=1), week)
    await expect(page.get_by_text("2 files", exact=True)).to_be_visible()
    await commit(page, "Add them", "2 new", "2 items of extract at most", "About $")
    await expect(cells).to_have_count(4)
    await api.rests("succeeded")
    await page.goto("/#/runs/job/results?q=d.txt")
    await button(page, "Remove these rows").click()
    await commit(page, "Remove for good", "1 gone", at_once=True)
    await api.rests("succeeded")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "a.txt", "cells": {"about": "barges"}})

    await link(page, "Compare").click()
    await page.get_by_label("Before").select_option("2")
    await expect(page.locator("tbody p")).to_have_text(["answer 1", "barges"])
    await link(page, "History").click()
    third = page.get_by_role("listitem").filter(has_text="Revision 3")
    await expect(third).to_contain_text("by local")
    await button(third, "Take back").click()
    await commit(page, "Take it back", "0 new, 0 changed, 1 gone", at_once=True)
    await api.rests("succeeded")
    assert (await api.artifact("notes.csv")).splitlines()[1:] == ["a.txt,barges", "b.txt,answer 2"]
    assert len(outside.asked) == 4

    await link(page, "Results").click()
    await cells.last.click()
    await expect(panel.get_by_label("Document", exact=True)).to_have_text("#2#")
    await api.control("edit", {"add": {"notes": {"files": [await api.upload("b.txt", b"#5#")]}}})
    await expect(panel.get_by_label("Document", exact=True)).to_have_text("#5#")


async def test_a_job_is_edited_beside_a_colleague_runs_at_night_and_lists_its_fork(page, api, outside):
    await sign_in_as_ana_beside_bo(page, api)
    await api.finish(job(2, EXTRACT, SAVE))
    dialog = page.get_by_role("dialog")
    await page.goto("/#/runs/job")
    await button(page, "Edit job").click()
    await dialog.get_by_label("Goal").fill("List the notes.")
    await button(dialog, "See what it costs").click()
    await expect(dialog).to_contain_text("Changed goal.")
    await api.control("edit", {"concurrency": 3})
    await button(dialog, "Change the job").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("edited meanwhile")
    await commit(page, "Change the job", "Changed goal.")
    await api.rests("succeeded")
    assert (await api.ok("GET", "/v1/runs/job/job")).items() >= {"goal": "List the notes.", "concurrency": 3}.items()

    await button(page, "Every night").click()
    await button(dialog, "Set the schedule").click()
    await link(page, "runs by the clock").click()
    await button(page, "Run now").click()
    await button(dialog, "Start run").click()
    await expect(link(page, "revision 4")).to_be_visible()
    await api.rests("succeeded")
    assert len(outside.asked) == 2
    assert (await api.http.delete("/v1/runs/job")).status_code == 409
    await api.control("fork", {"thread_id": "copy"})
    await api.control(
        "edit", {"add": {"notes": {"items": [{"id": "new", "text": "#9#"}]}}, "budget": {"max_tokens": 1}}
    )
    await api.rests("paused")
    await link(page, "Schedules").click()
    await expect(page.get_by_role("listitem")).to_contain_text("Its newest run is paused.")
    await link(page, "Jobs").click()
    await expect(page.locator(".run-entry .meta")).to_contain_text(["revision 5", "fork of job"])
    await expect(page.locator(".run-entry").first).to_contain_text("Waits for a person")

    await api.rests("succeeded", "copy")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n0", "cells": {"about": "barges"}})
    await page.goto("/#/runs/copy/results")
    await button(page, "Take them over").click()
    await expect(button(page, "barges Corrected by bo")).to_be_visible()
    await api.control("cancel")
    for path in ("/v1/schedules/job", "/v1/runs/job"):
        await api.ok("DELETE", path)
    await link(page, "Compare").click()
    await expect(page.get_by_text("Its parent, job, has been deleted.")).to_be_visible()
    await expect(page.get_by_role("heading", level=1)).to_have_text("List the notes.")
