import pytest
from hypothesis import given
from hypothesis import strategies as st

from drjax.data.sets.image_ids import ImageFolder, files_below

FILES = (
    "007.jpg", "007.json", "Eye.PNG", "a/1.jpg", "b/1.jpg", "a/deep/only.tif", "twin.jpg",
    "twin.png", "8.jpg", "08.jpg", "1.2.840.5.dcm", "cafe\u0301.jpg", "notes.txt", ".hidden.jpg",
    "left eye.jpg",
)  # fmt: skip


def folder_of(root, files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return ImageFolder(root)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("images"), FILES)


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
        (".hidden.jpg", [".hidden.jpg"]),
        ("left\u00a0eye", ["left eye.jpg"]),
        ("8", ["8.jpg"]),
        ("08", ["08.jpg"]),
        ("008", ["08.jpg", "8.jpg"]),
        ("1", ["a/1.jpg", "b/1.jpg"]),
        ("twin", ["twin.jpg", "twin.png"]),
        *((id_, []) for id_ in ("c/1.jpg", "b/only", "70", "7.5", "notes", ".hidden", "a/", "0")),
    ],
)
def test_an_id_finds(images, image_id, files):
    assert images.find(image_id) == files


def test_a_full_path_may_lead_outside_the_folder(images, tmp_path):
    (tmp_path / "007.jpg").touch()
    assert images.find(str(tmp_path / "007.jpg")) == [str(tmp_path / "007.jpg")]
    assert images.find(str(images.folder / "b/1.jpg")) == ["b/1.jpg"]


@given(st.sets(st.integers(0, 9999), min_size=1, max_size=8), st.data())
def test_a_number_finds_its_own_file_however_padded(tmp_path_factory, numbers, data):
    images = folder_of(tmp_path_factory.mktemp("ids"), [f"x/{n:05d}.JPG" for n in numbers])
    for number in numbers:
        form = data.draw(st.sampled_from(["{}", "{}.0", "{:07d}", "X\\{}.jpg", "{:05d}.jpg"]))
        assert images.find(form.format(number)) == [f"x/{number:05d}.JPG"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    folder_of(tmp_path, ["set/a.jpg", "disk/b.jpg"])
    (tmp_path / "set/more").symlink_to(tmp_path / "disk")
    (tmp_path / "set/again").symlink_to(tmp_path / "set")
    assert files_below(tmp_path / "set") == ["a.jpg", "more/b.jpg"]
