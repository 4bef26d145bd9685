import pytest

from perdure.app.mcp.folder import SharedFolder
from perdure.core.spec.errors import Invalid
from perdure.core.spec.job import Input


@pytest.fixture
def folder(tmp_path):
    root = tmp_path.resolve() / "work"
    for name in ("work/docs/a.txt", "work/.env", "work/perdure.toml", "work/out/old.txt", "elsewhere/b.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Text.")
    return SharedFolder(root, (root / "perdure.toml",))


def test_the_whole_folder_is_its_documents_alone(folder):
    assert [file.key for file in folder.files_of("docs", Input(files=["."]))] == ["docs/a.txt"]
    for name in (".env", "perdure.toml"):
        with pytest.raises(Invalid, match="hidden files or Perdure's own"):
            folder.files_of("docs", Input(files=[name]))


def test_no_path_or_link_leads_outside(folder):
    elsewhere = folder.root.parent / "elsewhere"
    (folder.root / "docs" / "link.txt").symlink_to(elsewhere / "b.txt")
    (folder.root / "out" / "job").symlink_to(elsewhere)
    for pattern in ("../elsewhere/b.txt", "../missing", str(elsewhere / "*"), "docs", "out/job/*.txt"):
        with pytest.raises(Invalid, match="the only folder"):
            folder.files_of("docs", Input(files=[pattern]))
    with pytest.raises(Invalid, match="the only folder"):
        folder.save("job", "b.txt", b"Overwritten.")
    assert folder.save("other", "table.csv", b"a").read_bytes() == b"a"
