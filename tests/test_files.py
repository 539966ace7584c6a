import shutil

import pytest

from drjax.errors import UserError
from drjax.files import check_output, filled_whole, is_own_output, list_folder, write_output


def write(path, text):
    with write_output(path) as draft:
        draft.write_text(text)


def test_a_listing_accounts_for_every_entry(tmp_path):
    for name in ("b.jpg", "a/c.jpg", ".git/d.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to("..")
    (tmp_path / "self").symlink_to("self")
    write(tmp_path / "out.csv", "own")
    assert list_folder(tmp_path) == (
        ["a/c.jpg", "b.jpg", "out.csv", "self"],
        [],
        [".git"],
        ["a/up"],
    )
    assert list_folder(tmp_path / "absent").unlisted == ["."]


def test_only_an_unchanged_output_is_replaced(tmp_path):
    path = tmp_path / "new" / "grades.csv"
    write(path, "grade\n0\n")
    write(path, "grade\n1\n")
    check_output(path)
    path.write_text("grade\n4\n")
    assert not is_own_output(path)
    with pytest.raises(UserError, match="has been changed"):
        check_output(path)
    with pytest.raises(UserError, match="has been changed"):
        write(path, "grade\n2\n")
    assert path.read_text() == "grade\n4\n"


@pytest.mark.parametrize("name", ["file/below.csv", "x" * 250, "folder", "link"])
def test_an_output_that_cannot_be_written_is_refused_beforehand(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("file")
    with pytest.raises(UserError, match=r"cannot be written|not a regular file"):
        check_output(tmp_path / name)


def test_a_check_or_a_refused_job_leaves_no_folder(tmp_path):
    check_output(tmp_path / "a/b/grades.csv")
    with pytest.raises(UserError, match="bad labels"), filled_whole(tmp_path / "c/d") as draft:
        (draft / "metrics.json").touch()
        raise UserError("bad labels")
    assert not list(tmp_path.iterdir())


def test_a_killed_jobs_draft_does_not_block_the_next_but_a_running_jobs_does(tmp_path):
    with filled_whole(tmp_path / "running") as draft:
        (draft / "half").touch()
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
        with pytest.raises(UserError, match="Another"), filled_whole(tmp_path / "running"):
            pass
    with filled_whole(tmp_path / "killed") as draft:
        (draft / "whole").touch()
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["whole"]
    assert [path.name for path in (tmp_path / "running").iterdir()] == ["half"]
