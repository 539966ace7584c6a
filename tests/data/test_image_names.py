import pytest
from hypothesis import given
from hypothesis import strategies as st

from drjax.data.image_names import ImageNames
from drjax.data.sets.joining import join_rows, table_row

FILES = (
    "007.jpg", "Eye.PNG", "a/1.jpg", "b/1.jpg", "a/deep/only.tif", "twin.jpg",
    "twin.png", "8.jpg", "08.jpg", "1.2.840.5.dcm", "cafe\u0301.jpg",
    "left eye.jpg",
)  # fmt: skip


def find(names, image_id):
    return sorted(names[index] for index in ImageNames(names).find(image_id))


@pytest.mark.parametrize(
    ("image_id", "files"),
    [
        *((id_, ["007.jpg"]) for id_ in ("007.jpg", "007", "7", "7.0", "7,0", "0007", "7.JPG")),
        *((id_, ["Eye.PNG"]) for id_ in ("eye.png", "EYE", "eye.jpg", r"C:\scans\eye.png")),
        *((id_, ["a/1.jpg"]) for id_ in ("a/1", r"A\1.JPG", "./a/1.jpg", "/old/disk/a/1.jpg")),
        *((id_, ["a/deep/only.tif"]) for id_ in ("only", "deep/only.tif")),
        ("1.2.840.5", ["1.2.840.5.dcm"]),
        ("caf\u00e9", ["cafe\u0301.jpg"]),
        ("twin.PNG", ["twin.png"]),
        ("left\u00a0eye", ["left eye.jpg"]),
        ("8", ["8.jpg"]),
        ("08", ["08.jpg"]),
        ("008", ["08.jpg", "8.jpg"]),
        ("1", ["a/1.jpg", "b/1.jpg"]),
        ("twin", ["twin.jpg", "twin.png"]),
        *((id_, []) for id_ in ("c/1.jpg", "b/only", "70", "7.5", "a/", "0")),
    ],
)
def test_an_id_finds(image_id, files):
    assert find(FILES, image_id) == files


@pytest.mark.parametrize(("image_id", "file"), [("007", "007.jpg"), ("7", "7.jpg")])
def test_the_closest_spelling_wins_over_leading_zeros(image_id, file):
    assert find(["007.jpg", "7.jpg"], image_id) == [file]


@given(st.sets(st.integers(0, 9999), min_size=1, max_size=8), st.data())
def test_a_number_finds_its_own_file_however_padded(numbers, data):
    names = [f"x/{n:05d}.JPG" for n in numbers]
    for number in numbers:
        form = data.draw(st.sampled_from(["{}", "{}.0", "{:07d}", "X\\{}.jpg", "{:05d}.jpg"]))
        assert find(names, form.format(number)) == [f"x/{number:05d}.JPG"]


def test_an_id_finds_photographs_only_but_a_path_finds_any_file(tmp_path):
    for file in ("set/007.jpg", "set/007.json", "set/.hidden.jpg", "set/b/1.jpg", "007.jpg"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    ids = ["7", ".hidden.jpg", str(tmp_path / "007.jpg"), str(tmp_path / "set/b/1.jpg")]
    found = join_rows("set", [table_row("", id_, 0) for id_ in ids], tmp_path / "set").examples
    assert [example.image for example in found] == ["007.jpg", *ids[1:3], "b/1.jpg"]
