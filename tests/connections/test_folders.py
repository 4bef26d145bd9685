"""Inputs from a folder on the server and from a bucket."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from perdure.core.connections import folders
from perdure.core.connections.buckets import Bucket
from perdure.core.connections.folders import matching, open_folder
from perdure.core.spec.connections import AWAY, REFUSED, ConnectionSettings
from perdure.core.spec.errors import Failure
from support.jobs import job
from support.site import sql
from support.sources import S3_KEYS, minio, unused_port

both_kinds = pytest.mark.parametrize("share", ["folder", "s3"], indirect=True)


@pytest.fixture(scope="session")
def bucket(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as settings:
        yield settings


@pytest.fixture
def share(request, tmp_path, monkeypatch):
    """A connection, with `put`, `delete`, and the paths that have been `fetched` from it."""
    if request.param == "s3":
        settings = request.getfixturevalue("bucket") | {"url": f"s3://files/{tmp_path.name}"}
        client, kind = open_folder(ConnectionSettings(**settings))._client, Bucket

        def put(path, content):
            client.put_object(Bucket="files", Key=f"{tmp_path.name}/{path}", Body=content)

        def delete(path):
            client.delete_object(Bucket="files", Key=f"{tmp_path.name}/{path}")

    else:
        (root := tmp_path / "share").mkdir()
        settings, delete, kind = {"url": root.as_uri()}, lambda path: (root / path).unlink(), folders._OnServer

        def put(path, content):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)

    fetched, fetch = [], kind.fetch
    monkeypatch.setattr(kind, "fetch", lambda self, file: fetched.append(file.path) or fetch(self, file))
    folder = open_folder(ConnectionSettings(**settings))
    return SimpleNamespace(
        settings={"connections": {"share": settings}}, put=put, delete=delete, fetched=fetched, folder=folder
    )


@both_kinds
async def test_patterns_match_as_a_shell_would_and_stay_inside(share):
    for path in ("a.txt", "b [1].txt", "2026/c.txt", "2026/q1/Ü #d.md", "2026/.hidden.txt", ".git/e.txt", "Thumbs.db"):
        share.put(path, b"text")
    expected = {
        "*.txt": ["a.txt", "b [1].txt"],
        "**/*.txt": ["2026/c.txt", "a.txt", "b [1].txt"],
        "./2026/": ["2026/c.txt", "2026/q1/Ü #d.md"],
        "*/q?/*": ["2026/q1/Ü #d.md"],
        "b [1].txt": ["b [1].txt"],
        "2026/.hidden.txt": ["2026/.hidden.txt"],
        "2026/q1/Ü #d.md": ["2026/q1/Ü #d.md"],
        "2027/*": [],
    }
    for pattern, paths in expected.items():
        found = await matching(share.folder, [pattern], 10)
        assert [file.path for file in found] == paths, pattern
        assert [await share.folder.fetch(file) for file in found] == [b"text"] * len(paths)
    for pattern in ("../*", "2026/../../x", "/a.txt"):
        with pytest.raises(Failure, match="leaves the connection"):
            await matching(share.folder, [pattern], 10)
    (listed,) = await matching(share.folder, ["a.txt"], 10)
    share.put("a.txt", b"other")
    with pytest.raises(Failure, match="changed while") as changed:
        await share.folder.fetch(listed)
    assert changed.value.code == AWAY


@pytest.mark.parametrize("share", ["folder"], indirect=True)
async def test_a_link_that_leads_out_of_the_folder_is_not_followed(share, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    share.put("a.txt", b"text")
    for name, target in {"out.txt": "../private.txt", "up": "..", "in.txt": "a.txt"}.items():
        (tmp_path / "share" / name).symlink_to(target)
    assert [file.path for file in await matching(share.folder, ["**"], 10)] == ["a.txt", "in.txt"]
    with pytest.raises(Failure, match="leaves the connection"):
        await matching(share.folder, ["up/*.txt"], 10)


async def test_a_folders_marker_and_an_odd_key_elsewhere_are_no_files_and_only_the_connections_keys_are_sent(
    monkeypatch,
):
    """MinIO refuses a key with `//`, which S3 takes."""
    keys, heard = {"in/2026.12/": 0, "in/2026.12/a.txt": 4, "in/logs//b.log": 4, "in/z.txt": 4}, []

    class Listing(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            each = "<Contents><Key>{}</Key><Size>{}</Size><ETag>1</ETag></Contents>"
            self.send_response(200)
            self.end_headers()
            listed = "".join(each.format(*found) for found in keys.items())
            self.wfile.write(f"<ListBucketResult>{listed}</ListBucketResult>".encode())

    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-another-account")
    with HTTPServer(("127.0.0.1", 0), Listing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            settings = ConnectionSettings(
                url="s3://files", endpoint=f"http://127.0.0.1:{server.server_port}", **S3_KEYS
            )
            found = await matching(open_folder(settings), ["in/**/*.txt", "in/2*"], 10)
        finally:
            server.shutdown()
    assert [file.path for file in found] == ["in/2026.12/a.txt", "in/z.txt"]
    assert "test-user" in heard[0]["Authorization"] and "of-another-account" not in str(heard[0])


async def test_a_bucket_that_refuses_says_why_and_one_that_is_down_is_away(bucket):
    faults = [
        ({"secret_access_key": "a-wrong-secret"}, REFUSED, "SignatureDoesNotMatch"),
        ({"url": "s3://missing"}, REFUSED, "NoSuchBucket"),
        ({"endpoint": f"http://127.0.0.1:{unused_port()}"}, AWAY, "Could not connect"),
    ]
    for change, code, cause in faults:
        with pytest.raises(Failure, match=cause) as fault:
            await matching(open_folder(ConnectionSettings(**bucket | change)), ["*"], 10)
        assert fault.value.code == code and S3_KEYS["secret_access_key"] not in str(fault.value)


@both_kinds
async def test_an_unchanged_file_is_neither_fetched_nor_stored_nor_paid_for_again(share, launch, outside, database):
    for number in range(3):
        share.put(f"notes/{number}.txt", f"Note #{number}#.".encode())
    share.put("prices.csv", b"sku;price\nA;1,5\n")
    api = await launch(**share.settings)
    inputs = {
        "notes": {"connection": "share", "files": "notes/*.txt"},
        "prices": {"connection": "share", "rows": "*.csv"},
    }
    await api.finish(job(0, inputs=inputs))
    share.fetched.clear()
    share.put("notes/1.txt", b"Note #11#.")
    share.put("notes/3.txt", b"Note #3#.")
    share.delete("notes/0.txt")
    await api.control("fork", {"thread_id": "next", "refresh": True})
    run = await api.rests("succeeded", "next")
    assert run["changes"] == {
        "notes": {"new": 1, "changed": 1, "gone": 1},
        "prices": {"new": 0, "changed": 0, "gone": 0},
    }
    assert (share.fetched, len(outside.asked), run["inputs"]["prices"]) == (["notes/1.txt", "notes/3.txt"], 5, 1)
    assert (await api.outputs("extract", "next"))["notes/1.txt"] == {"about": "answer 11"}
    for thread, left in (("job", 3), ("next", 0)):
        await api.ok("DELETE", f"/v1/runs/{thread}")
        assert len(sql(database, "SELECT 1 FROM blobs")) == left
