import stat
import warnings
import zipfile

import pytest

from perdure.core.spec.limits import MB
from support.jobs import job
from support.papers import mail, zipped
from support.site import sql


async def items_of(api, content, status="succeeded", thread="job"):
    inputs = {"notes": {"files": [await api.upload("room.zip", content)]}}
    await api.finish(job(0, inputs=inputs, thread_id=thread), status)
    return {item["key"]: item for item in await api.list("items", thread)}


async def test_each_file_of_an_archive_is_an_item(api, database):
    inner = zipped({"deep/c.txt": "Note #3#."})
    clutter = dict.fromkeys(["__MACOSX/._b.txt", ".git/config", "legal/Thumbs.db", "legal/~$b.docx", "legal/"], "x")
    items = await items_of(
        api, zipped({"more.zip": inner, "legal/b.txt": "Note #2#.", "a.eml": mail("Note #1#.")} | clutter)
    )
    assert [(key, item["output"]["about"]) for key, item in items.items()] == [
        ("room.zip/a.eml", "answer 1"),
        ("room.zip/legal/b.txt", "answer 2"),
        ("room.zip/more.zip/deep/c.txt", "answer 3"),
    ]
    await api.ok("DELETE", "/v1/runs/job")
    assert sql(database, "SELECT (SELECT count(*) FROM blobs) + (SELECT count(*) FROM readings) AS n") == [{"n": 0}]


async def test_one_bad_member_fails_one_item(launch):
    api = await launch(limits={"max_file_bytes": 5000, "max_archive_depth": 2})
    link = zipfile.ZipInfo("link.txt")
    link.external_attr = stat.S_IFLNK << 16
    members = {
        "bent.txt": "Note #bent#",
        link: "good.txt",
        "big.txt": "x" * 5001,
        "cut.zip": "PK",
        "good.txt": "Note #1#.",
    }
    members |= {"deep.zip": zipped({"deeper.zip": zipped({"a.txt": "x"})}), "empty.txt": ""}
    items = await items_of(api, zipped(members, zipfile.ZIP_STORED).replace(b"#bent#", b"#BENT#"), "partial")
    assert {key.removeprefix("room.zip/"): item["error"] and item["error"]["code"] for key, item in items.items()} == {
        "bent.txt": "corrupt",
        "big.txt": "too_large",
        "cut.zip": "corrupt",
        "deep.zip/deeper.zip": "too_large",
        "empty.txt": "empty",
        "good.txt": None,
        "link.txt": "unsupported",
    }
    assert (await items_of(api, b"no archive", "partial", "cut"))["room.zip"]["error"]["code"] == "corrupt"


async def test_a_name_is_only_a_name(api):
    names = ["../../up.txt", "/abs.txt", "dir\\win.txt", "twice.txt", "twice.txt", "a\nb.txt", "GrXXe.txt", "x" * 2000]
    with warnings.catch_warnings(action="ignore"):
        content = zipped([(name, "Note.") for name in names]).replace(b"GrXXe", "Größe".encode("cp437"))
    keys = [key.removeprefix("room.zip/") for key in await items_of(api, content)]
    assert keys[:-1] == ["Größe.txt", "a b.txt", "abs.txt", "dir/win.txt", "twice.txt", "twice (2).txt", "up.txt"]
    assert len(keys[-1]) < 500


@pytest.mark.parametrize(
    ("setting", "limit"),
    [
        ("max_archive_bytes", 999),
        ("max_archive_files", 19),
        ("max_archive_unpacked_bytes", 10 * MB),
        ("max_archive_ratio", 100),
    ],
)
async def test_an_archive_past_a_limit_is_refused_unopened(launch, database, setting, limit):
    limits = {"max_file_bytes": MB, "max_archive_ratio": 10_000, "parse_memory_bytes": 256 * MB} | {setting: limit}
    api = await launch(worker=False, limits=limits)
    response = await api.http.post(
        "/v1/files", files={"file": ("bomb.zip", zipped({f"{n}.txt": bytes(MB) for n in range(20)}))}
    )
    assert response.status_code == 413
    assert setting in response.text.lower()
    assert sql(database, "SELECT (SELECT count(*) FROM blobs) + (SELECT count(*) FROM files) AS n") == [{"n": 0}]


async def test_only_an_archive_may_be_larger_than_a_file(launch):
    api = await launch(worker=False, limits={"max_file_bytes": 100_000})
    content = zipped({f"{n}.txt": bytes([n]) * 90_000 for n in range(4)}, zipfile.ZIP_STORED)
    assert await api.upload("room.ZIP", content) == await api.upload("room.ZIP", content)
    assert (await api.http.post("/v1/files", files={"file": ("room.pdf", content)})).status_code == 413


async def test_names_in_a_code_page_follow_the_inputs_encoding_or_get_a_notice(api):
    written = "Łódź".encode("cp852")
    inner = zipped({"XXXX/b.txt": "Note."}).replace(b"XXXX", written)
    members = {"XXXX.txt": "Note.", "Größe.zip": inner, "Łódź.txt": "A later note."}
    content = zipped(members).replace(b"XXXX.txt", written + b".txt")
    files = {"files": [await api.upload("room.zip", content)]}
    (notice,) = (await api.finish(job(0, inputs={"notes": files})))["notices"]
    assert notice["message"].startswith("room.zip does not say in which encoding its names are")

    run = await api.finish(job(0, inputs={"notes": files | {"encoding": "cp852"}}, thread_id="named"))
    paths = {key.removeprefix("room.zip/") for key in await api.outputs("extract", "named")}
    assert paths == {"Größe.zip/Łódź/b.txt", "Łódź.txt", "Łódź (2).txt"}
    assert run["notices"] == []
