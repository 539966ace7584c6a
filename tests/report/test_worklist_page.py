"""The worklist as a person uses it, in Chromium."""

import csv
import dataclasses
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import chromium
from PIL import Image
from worklists import COLOUR, MODERATE, PROLIFERATIVE, SEVERE, SIZE, Made, made_up, write

from drjax.data.sets.opening import open_set
from drjax.status import Status

CLINIC = [
    Made("1_l.jpg", "P1", "left"),
    Made("1_r.jpg", "P1", "right"),
    Made("2_l.jpg", "P2", "left", MODERATE),
    Made("2_r.jpg", "P2", "right", MODERATE),
    Made("3_l.tif", "P3", "left"),
    Made("3_r.jpg", "P3", "right", PROLIFERATIVE),
    Made("4_l.jpg", "P4", "left", "blurred"),
    Made("4_r.jpg", "P4", "right"),
    Made("5_l.jpg", "P5", "left", "truncated"),
]
CURRENT = ".eye[aria-current=true]"
MODEL_WORDS = "Sight-threatening|[Rr]eferable:|Referable|Not graded|Model:|out of focus"


class Reader:
    """A person at one tab."""

    def __init__(self, tab, folder):
        self.tab, self.folder = tab, folder

    def open(self, page, key="Enter"):
        self.tab.goto(page.as_uri())
        return self.press(key) if key else self

    def press(self, keys):
        for key in keys.split():
            self.tab.keyboard.press(key)
            self.tab.evaluate("Promise.allSettled([...document.images].map(i => i.decode()))")
        return self

    def type(self, key, text):
        self.press(key).tab.keyboard.insert_text(text)
        return self.press("Enter")

    def text(self, selector="body"):
        return self.tab.locator(selector).inner_text()

    def listed(self):
        return [name.strip() for name in self.tab.locator(".row .who").all_inner_texts()]

    def filtered(self, name):
        self.tab.select_option("#filter", name)
        return self.listed()

    def entry(self):
        return self.text(f"{CURRENT} .yours").removeprefix("You: ")

    def save(self):
        with self.tab.expect_download() as download:
            self.press("s")
        download.value.save_as(table := self.folder / download.value.suggested_filename)
        return table

    def load(self, table):
        with self.tab.expect_file_chooser() as chooser:
            self.press("l")
        chooser.value.set_files(table)
        return self.text("#message:not(:empty)")

    def pixels(self, selector=f"{CURRENT} .viewer"):
        shot = self.tab.locator(selector).screenshot()
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)

    def picture(self):
        return self.tab.locator(f"{CURRENT} img").bounding_box()


def examples_of(table, page):
    """Every row, as `evaluate`, `calibrate` and `train` read it."""
    found = open_set(str(table), table.parent, page.parent / "photos", tasks={"oedema": ""})
    return sorted([*found.examples, *found.unreferenced], key=lambda example: example.image)


def rows_of(table):
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(viewport={"width": 1366, "height": 768})


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write(tmp_path_factory.mktemp("clinic") / "review.html", made_up(CLINIC))


@pytest.fixture
def reader(context, tmp_path):
    """No page may raise an error, break its own policy, or ask for anything but files."""
    tab, complaints, requests = context.new_page(), [], []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("filechooser", lambda _: None)  # Playwright is slow to start listening for these
    yield Reader(tab, tmp_path)
    tab.evaluate("localStorage.clear()")
    tab.close()
    assert [words for words in complaints if "ERR_FILE_NOT_FOUND" not in words] == []
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


def test_patients_come_by_urgency_with_both_eyes_and_the_ungraded_have_a_queue(reader, clinic):
    assert reader.open(clinic).listed() == ["P3", "P2", "P1", "P4"]
    right, left = reader.tab.locator(".eye").all_inner_texts()
    assert "Right eye" in right and "4 Proliferative" in right and "0 No DR" in left
    assert "Eye ungraded" in reader.press("End").text("#who")
    assert "Not referable" not in reader.text("#who")
    assert reader.press("q").listed() == ["P4", "P5"]
    assert Status.BLURRED.advice in reader.press("ArrowRight").text(CURRENT)
    assert Status.TRUNCATED.advice in reader.press("ArrowRight 2").text(CURRENT)
    assert reader.entry() == "not graded" and "Nothing was entered" in reader.text("#message")


def test_the_list_is_filtered_and_searched(reader, clinic):
    reader.open(clinic).press("4 ArrowRight 0 ArrowRight 1").type("n", "Laser scars")
    assert reader.filtered("Sight-threatening") == ["P3"]
    assert reader.filtered("Referable or worse") == ["P3", "P2"]
    assert reader.filtered("Not referable") == ["P1"]
    assert reader.filtered("Still to grade") == ["P2", "P1", "P4"]
    assert reader.filtered("You and the model differ") == ["P2"]
    reader.filtered("All patients")
    for sought, found in {"p1": ["P1"], "3_l.tif": ["P3"], "laser": ["P2"], "p5": ["P5"]}.items():
        assert reader.type("/", sought).listed() == found
    assert reader.type("/", "nobody").press("2 z p").text("main").startswith("No patient")


def test_a_copied_folder_zooms_and_pans_at_each_photographs_own_resolution(reader, clinic):
    reader.open(shutil.copytree(clinic.parent, reader.folder / "shared #1") / clinic.name)
    for _ in ("jpg", "tif"):
        whole, zoomed = reader.picture(), reader.press("z").picture()
        assert whole["width"] < 600
        assert (zoomed["width"], zoomed["height"]) == pytest.approx(SIZE, abs=0.1)
        assert reader.press("Shift+ArrowRight").picture()["x"] == pytest.approx(zoomed["x"] - 120)
        assert reader.press("+").picture()["width"] == pytest.approx(1800, abs=0.1)
        assert reader.press("- z").picture() == pytest.approx(whole)
        reader.press("ArrowRight")
    mouse, whole = reader.tab.mouse, reader.picture()
    x, y = round(whole["x"] + whole["width"] / 3), round(whole["y"] + whole["height"] / 2)
    mouse.move(x, y)
    mouse.wheel(0, -400)
    reader.tab.locator(CURRENT).get_by_text(re.compile(r"1\d\d% of")).wait_for()
    zoomed = reader.picture()
    assert (x - zoomed["x"]) / zoomed["width"] == pytest.approx(1 / 3, abs=0.01)
    mouse.down()
    mouse.move(x + 50, y)
    mouse.up()
    assert reader.picture()["x"] == pytest.approx(zoomed["x"] + 50)
    touch = reader.tab.context.new_cdp_session(reader.tab)
    for kind, reach in (("touchStart", 60), ("touchMove", 120), ("touchEnd", 120)):
        fingers = [{"x": x, "y": y, "id": 0}, {"x": x + reach, "y": y, "id": 1}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert reader.picture()["width"] == pytest.approx(2 * zoomed["width"], rel=0.01)
    assert reader.press("f").tab.locator(".eye:visible").count() == 1


def test_red_free_contrast_and_the_evidence_change_what_is_seen(reader):
    spotted = np.full((*SIZE[::-1], 3), COLOUR, np.uint8)
    spotted[392:408, 592:608, 1] -= 20
    Image.fromarray(spotted).save(reader.folder / "a.png")
    reader.open(write(reader.folder / "review.html", made_up([Made("a.png")]), reader.folder))
    plain = reader.pixels()
    y, x = np.array(plain.shape[:2]) // 2
    assert plain[y, x + 99].tolist() == list(COLOUR)
    assert reader.press("r").pixels()[y, x + 99] == pytest.approx([140] * 3, abs=1)
    sharp = reader.press("r c").pixels()
    assert sharp[y, x + 99, 1] - sharp[y, x, 1] > 2 * 20
    # Cell (10, 3) of 14, in a field that is the middle two thirds of the frame.
    reader.press("c e").tab.locator("canvas[width]").wait_for()
    glow = reader.pixels()[..., 2] - plain[..., 2]
    frame, picture = reader.tab.locator(".viewer").bounding_box(), reader.picture()
    centre = np.argwhere(glow > 20).mean(axis=0)
    shares = (centre + [frame[k] - picture[k] for k in "yx"]) / [
        picture["height"],
        picture["width"],
    ]
    assert shares == pytest.approx([3.5 / 14, 1 / 6 + 2 / 3 * 10.5 / 14], abs=0.006)
    assert np.array_equal(reader.press("e").pixels(), plain)


def test_entries_survive_a_reload_and_a_new_job_and_stay_with_their_folder(reader):
    rows = made_up(CLINIC[:2])
    page = write(reader.folder / "a" / "review.html", rows)
    reader.open(page).press("3 o").type("n", "4 bleeds, urgent").press("ArrowRight o u")
    reader.open(write(page, made_up([*CLINIC[:2], Made("new.jpg", "P9")])), key=None)
    assert reader.entry() == "3 Severe, oedema"
    assert reader.tab.input_value("#note") == "4 bleeds, urgent"
    assert reader.press("ArrowRight").entry() == "ungradable"
    assert reader.press("Delete").entry() == "not graded"
    # The same names and pixels in another folder, and then another eye under a known name.
    assert reader.open(write(reader.folder / "b" / "review.html", rows)).entry() == "not graded"
    Image.new("RGB", SIZE).save(page.parent / "photos" / "1_r.jpg")
    assert reader.open(write(page, rows), key=None).entry() == "not graded"


def test_two_tabs_keep_each_others_entries(reader, clinic, context):
    reader.open(clinic)
    with context.new_page() as tab:
        Reader(tab, reader.folder).open(clinic, key=None).press("ArrowDown 2")
        reader.press("4").tab.get_by_text("You have graded 2 of").wait_for()
    assert [row["label"] for row in rows_of(reader.save())] == ["2", "4"]


def test_a_browser_that_cannot_keep_entries_says_so(reader, clinic):
    reader.tab.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    assert "cannot keep your entries" in reader.open(clinic).press("2").text("#message")
    assert [row["label"] for row in rows_of(reader.save())] == ["2"]


def test_blind_mode_looks_the_same_whatever_the_model_said(reader):
    looks = []
    for answers in ([PROLIFERATIVE, "blurred", SEVERE], ["too_dark", MODERATE, PROLIFERATIVE]):
        made = [row._replace(answer=a) for row, a in zip(CLINIC, answers, strict=False)]
        reader.open(write(reader.folder / "review.html", made_up(made)), key=None)
        look = [reader.text()]  # before any choice is made
        for key in ("b", "e", "q", "ArrowRight", "ArrowRight", "?", "Escape"):
            look += [reader.press(key).text(), reader.tab.locator("#work").inner_html()]
        reader.tab.evaluate("dispatchEvent(new Event('beforeprint')); localStorage.clear()")
        looks.append([re.sub(' style=".*?"', "", seen) for seen in look])
        looks[-1].append(reader.tab.locator("#sheet").inner_html())
    assert looks[0] == looks[1]
    assert not re.search(f"{MODEL_WORDS}|<canvas", " ".join(looks[0]))


def test_a_grade_uncovers_its_own_answer_and_only_a_first_grade_is_blind(reader, clinic):
    reader.open(clinic, "b").open(clinic, key=None).type("/", "P3").press("e o")
    assert not re.search(MODEL_WORDS, reader.text())
    reader.press("3")
    assert "Model: 4 Proliferative" in reader.text(CURRENT)
    assert reader.text().count("Model:") == reader.tab.locator("canvas").count() == 1
    reader.press("ArrowRight 0 Delete 1")
    assert "Sight-threatening" in reader.text("#list") and "You: 3 ✓" in reader.text("#list")
    assert "Model:" not in reader.type("/", "P1").press("b").text()  # the question is dismissed
    reader.tab.once("dialog", lambda question: question.accept())
    assert reader.press("b").listed()[0] == "P3"
    reader.press("b").type("/", "P2").press("2")
    blind = {row["image"]: row["blind"] for row in rows_of(reader.save())}
    assert blind == {"2_r.jpg": "0", "3_l.tif": "0", "3_r.jpg": "1"}


def test_the_saved_table_is_a_label_table_of_what_the_person_entered(reader, clinic):
    assert "nothing to save" in reader.open(clinic).press("s").text("#message")
    reader.press("3 o ArrowRight u ArrowRight 0 o o ArrowRight").type("n", "Ask a colleague")
    assert "Not yet in a saved table: 4" in reader.text("#progress")
    examples = examples_of(reader.save(), clinic)
    assert "Not yet" not in reader.text("#progress")
    assert [
        (e.image, e.patient, e.eye, e.label, e.ungradable, e.task_labels) for e in examples
    ] == [
        ("2_l.jpg", "P2", "left", -1, False, {}),
        ("2_r.jpg", "P2", "right", 0, False, {"oedema": 0}),
        ("3_l.tif", "P3", "left", -1, True, {}),
        ("3_r.jpg", "P3", "right", 3, False, {"oedema": 1}),
    ]


def test_grades_of_only_0_and_1_are_not_taken_for_no_and_yes(reader, clinic):
    table = reader.open(clinic).press("0 ArrowRight " * 5 + "1").save()
    assert sorted(e.label for e in examples_of(table, clinic)) == [0] * 5 + [1]
    assert reader.load(table).startswith("Loaded 6 entries")


def test_sites_tell_patients_apart_in_the_list_and_in_the_table(reader):
    made = [Made("a.jpg", "1", site="North"), Made("b.jpg", "1", site="South", visit="May")]
    page = write(reader.folder / "review.html", made_up(made))
    assert reader.open(page).listed() == ["1 North", "1 South, May"]
    assert "South" in reader.type("/", "south").press("2").text("#who")
    assert [example.site for example in examples_of(reader.save(), page)] == ["South"]


def test_a_thumbnail_takes_no_label_since_training_would_refuse_it(reader):
    reader.open(write(reader.folder / "review.html", made_up([Made("a.jpg", answer="too_small")])))
    assert Status.TOO_SMALL.advice in reader.press("2").text("#message")
    assert reader.entry() == "not graded" and reader.press("u").entry() == "ungradable"


def test_names_and_notes_stay_text_and_come_back_as_they_were(reader):
    names = ["=1+1.jpg", "<img src=x onerror=alert(1)>.jpg", 'a, "b" #1 100%?.jpg', "眼底.jpg"]
    notes = ["@SUM(A1)", "</script><b>bold", '\'-1; "2"', " é\t"]
    made = [Made(name, f"</script><i>{n}") for n, name in enumerate(names)]
    reader.open(write(reader.folder / "review.html", made_up(made)))
    for name, note in zip(names, notes, strict=True):
        assert name in reader.press("2").type("n", note).text(CURRENT)
        assert reader.entry() == "2 Moderate"  # so its picture was found
        reader.press("ArrowDown")
    assert reader.listed() == [row.patient for row in made]
    first = rows_of(table := reader.save())
    assert not [cell for row in first for cell in row.values() if cell.startswith(tuple("=+-@ "))]
    read = {
        e.image: dict(e.other)["note"] for e in examples_of(table, reader.folder / "review.html")
    }
    assert read == dict(zip(names, notes, strict=True))
    reader.tab.once("dialog", lambda question: question.accept())
    reader.press("?").tab.click("#forget")
    assert reader.press("Enter").entry() == "not graded"
    assert reader.load(table).startswith("Loaded 4 entries")
    assert rows_of(reader.save()) == first


def test_loading_loses_no_entry_and_takes_none_from_another_folder(reader, clinic):
    table = reader.folder / "sheet.csv"
    reader.open(clinic).press("3")
    table.write_text("Image;Label;checksum\n3_r.jpg;1;\n3_l.tif;Mild;\n2_r.jpg;4;p0123\n")
    assert re.match("Loaded 1 entry.*Left out: 1 row", reader.load(table))
    assert reader.entry() == "3 Severe"  # the question was dismissed
    reader.tab.once("dialog", lambda question: question.accept())
    assert "Loaded 2" in reader.load(table) and reader.entry() == "1 Mild"
    for text, cause in {
        "image,status,grade\n2_r.jpg,ok,2\n": '"image" and "label"',
        "image,label\n2_r.jpg,2\n2_l.jpg,7\n": 'Row 3 has "7"',
        "image,label\n2_r.jpg,2\n2_r.jpg,3\n": "Row 3 repeats",
        'image,label\n"2_r.jpg,2\n': "quotation mark",
        "": '"image" and "label"',
    }.items():
        table.write_text(text)
        assert cause in reader.load(table)
    assert "You have graded 2 of" in reader.text("#progress")


def test_a_patient_prints_on_one_page(reader, clinic):
    reader.open(clinic).press("4").type("n", "New vessels")
    reader.tab.evaluate("() => { window.print = () => { document.title = 'printed'; }; }")
    assert reader.press("p").tab.title() == "printed"
    reader.tab.emulate_media(media="print")
    printed = reader.text()
    for words in (
        "Patient P3",
        "Left eye",
        "Grader: 4 Proliferative",
        "New vessels",
        "not a diagnosis",
    ):
        assert words in printed
    assert "P2" not in printed and reader.tab.locator("img:visible").count() == 2
    assert len(re.findall(rb"/Type /Page\b", reader.tab.pdf(format="A4"))) == 1


def test_a_page_sent_alone_shows_small_copies_and_says_so(reader, clinic):
    reader.open(Path(shutil.copy(clinic, reader.folder)))
    reader.tab.locator(CURRENT).get_by_text("This is a small copy").wait_for()
    seen = reader.pixels()
    assert seen[len(seen) // 2, 99] == pytest.approx(COLOUR, abs=3)


def test_a_yes_or_no_model_and_its_further_task_are_put_in_words(reader):
    rows = made_up([Made("a.jpg", answer=MODERATE), Made("b.jpg", oedema=0.8)], oedema=True)
    rows = dataclasses.replace(
        rows, grade=np.full(2, -1), p_grade=None, quality=np.array([1, 0.64])
    )
    said = reader.open(write(reader.folder / "review.html", rows)).text(CURRENT)
    assert (
        "Referable: no (2%). Macular oedema: yes (80%). Quality: 0.64 of 1." in said
        and "No DR" not in said
    )
    assert "NOT REFERRED" in reader.press("?").text("#help")


def test_a_long_list_draws_only_what_is_in_sight(reader, tmp_path):
    made = [Made(f"{n}.jpg", f"P{n // 2}", answer="missing") for n in range(10_000)]
    reader.open(write(tmp_path / "review.html", made_up(made)))
    assert reader.press("End").listed()[-1] == "P4999" and "P4999" in reader.text("#who")
    assert reader.tab.evaluate("document.querySelectorAll('*').length") < 600


def test_every_control_is_on_screen_on_a_laptop_and_a_tablet(reader, clinic):
    reader.open(clinic)
    for width, height in ((1280, 640), (1024, 768), (768, 1024)):
        reader.tab.set_viewport_size({"width": width, "height": height})
        size = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        assert reader.tab.evaluate(size) == [width, height]
    reader.tab.get_by_role("option", name="P2").click()
    reader.tab.get_by_text("2_l.jpg").click()
    reader.tab.get_by_role("button", name="Severe").click()
    assert "2_l.jpg" in reader.text(CURRENT) and reader.entry() == "3 Severe"
