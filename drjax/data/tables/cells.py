"""What the text of one cell means. A parser raises ValueError for text that it does not know."""

import math
import re
import unicodedata

import numpy as np

from drjax.grades import NUM_GRADES

TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings

MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null"}
YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
# These are matched without case, spaces or punctuation.
UNGRADABLE = {"ungradable", "ungradeable"}
EYES = {"left": "(l|left)(eye)?|le|os", "right": "(r|right)(eye)?|re|od"}
_REFERRALS = {
    True: "t|refer(r?able|red|ral)?(dr)?|rdr|pos(itive)?",
    False: "f|(no[nt]?|donot)refer(r?able|red|ral)?(dr)?|nrdr|neg(ative)?",
}
_FINDINGS = {"present": 1, "positive": 1, "absent": 0, "negative": 0}
_SCALE_NAMES = (
    "no(apparent)?(dr|(diabetic)?retinopathy)|normal|healthy|none",
    "mild(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "moderate(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "severe(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "pdr|proliferat(iv)?e(dr|diabeticretinopathy)?",
)
MOST_TASK_LABELS = 10


def folded(text: str) -> str:
    """Drops letter case, and the ways in which Unicode can spell one letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def plain(text: str) -> str:
    """Drops what people vary freely: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", folded(text))


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def unpadded(identifier: str) -> str:
    """The same for `007`, `7` and `7.0`, which a spreadsheet turns into one another."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", identifier).lstrip("0") or identifier[:1]


def parse_number(cell: str) -> float:
    number = float(folded(cell).replace(",", ".").removesuffix("%"))
    if not math.isfinite(number) or "_" in cell:
        raise ValueError(cell)
    return number / 100 if cell.endswith("%") else number


def parse_whole(cell: str, below: int) -> int:
    return range(below).index(parse_number(cell))  # type: ignore[arg-type]


def parse_grade(cell: str, numbered: bool = False) -> int | None:
    """None for `ungradable`. Among `numbered` cells, `None` may be Python's missing value."""
    name = plain(cell)
    if name in UNGRADABLE:
        return None
    for grade, names in enumerate(_SCALE_NAMES):
        if re.fullmatch(f"{grade}?({names})", name) and not (name == "none" and numbered):
            return grade
    return parse_whole(cell, NUM_GRADES)


def parse_yes_no(cell: str) -> bool:
    word = cell.casefold()
    return YES_NO[word] if word in YES_NO else bool(parse_whole(cell, 2))


def parse_referral(cell: str) -> bool | None:
    if plain(cell) in UNGRADABLE:
        return None
    for answer, words in _REFERRALS.items():
        if re.fullmatch(words, plain(cell)):
            return answer
    return parse_yes_no(cell)


def parse_task_label(cell: str) -> int | None:
    word = cell.casefold()
    if plain(cell) in UNGRADABLE:
        return None
    answer = YES_NO.get(word, _FINDINGS.get(word))
    return parse_whole(cell, MOST_TASK_LABELS) if answer is None else int(answer)


def parse_eye(cell: str) -> str:
    """`left` or `right`. Any other word stays, to be refused only where eyes matter."""
    return next((eye for eye, words in EYES.items() if re.fullmatch(words, plain(cell))), cell)
