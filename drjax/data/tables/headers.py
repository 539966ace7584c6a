"""Which column of a table plays which role."""

import functools
import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from drjax.data.tables.cells import folded, plain, unpadded
from drjax.data.tables.faults import refuse_all
from drjax.data.tables.sides import eye_pairs, photograph_field

VALUES = "values"  # beside the headers that the user named, the lines for `values.with_values`
MACULOPATHY = "maculopathy"  # names the column of M0 and M1
MACULOPATHY_HEADERS = "m(grade)?|maculopathy(grade|level)?"

# Each entry is a pattern for a header without its letter case, spaces and punctuation.
# Besides these, every role answers to its own name.
USUAL_HEADERS = {
    "image": "image(id|name|path|file)|idcode|img|file(name|path)?|path|photo(graph)?",
    "label": "labels|diagnosis|level|grade|dr(grade|level)|adjudicateddrgrade|retinopathygrade"
    "|true(grade|label)|(ground)?truth|referencegrade|ytrue",
    "grade": "prediction|predicted(grade|label)?|y?pred",
    "patient": "patient(id|number)|subject(id)?|participant(id)?|mrn",
    "split": "subset|partition",
    "gradable": "gradeable|adjudicatedgradable",
    "referable_label": "refer(ral)?label|truereferable|referabletruth",
}
_NUMBER = "(no|nr|num|number)"
# These often mean something else, such as a row's number, so they count only where no usual one is.
VAGUE_HEADERS = {
    "image": "id|name",
    "label": "class|target|severity|dr|reference",
}
# One table often has several of these, as `visit_id` and `visit_date`, so the first found counts.
RANKED_HEADERS = {
    "patient": [
        f"(patient|pat|pt|subject|subj|participant|person)(u?id|identifier|code|ref|{_NUMBER})",
        f"pid|uhid|(mrn?|medicalrecord|nhs|chi|chart)({_NUMBER}|id)|pseudonym|(anon|pseudo)id",
        f"hosp(ital)?{_NUMBER}",
    ],
    "eye": ["laterality", "imagelaterality", "eyeside", "side"],
    "visit": [
        *("visitid", "visitnumber", "visitno", "encounter", "encounterid", "episode", "episodeid"),
        *("visitdate", "examdate", "screeningdate"),
    ],
    "site": ["siteid", "sitename", "sitecode"],
}
# A table that lacks five grades may answer yes or no instead, under these headers too.
STAND_INS = {"label": "referable_label", "grade": "referable"}
REFERRAL_HEADERS = "refer(able(dr)?|ral)?|rdr"
# Only a model writes these, so beside them `grade` and `referable` are its answers.
_MODEL_HEADERS = r"preferable|pgrade\d"
_MODEL_ANSWERS = {"grade", "referable"}


def patient_key(patient: str) -> str:
    """The same for one patient typed in two ways."""
    return unpadded(folded(patient))


@functools.lru_cache(maxsize=2**14)  # each role looks at each cell
def header_key(header: str) -> str:
    return plain(re.sub(r"\(0\W+\d\)", "", header))  # as in "DR grade (0-4)"


def is_headed(pattern: str, header: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, header_key(header)))


def answers_to(role: str, header: str) -> bool:
    """Whether a column with this header could be taken for the role."""
    patterns = [_usual(role), VAGUE_HEADERS.get(role, ""), *RANKED_HEADERS.get(role, [])]
    return any(is_headed(pattern, header) for pattern in patterns)


def holds_predictions(headers: Sequence[str]) -> bool:
    """Whether a model wrote this table, even if its probabilities were deleted since."""
    keys = list(map(header_key, headers))
    in_our_order = ("status", "grade") in itertools.pairwise(keys)
    return any(is_headed(_MODEL_HEADERS, header) for header in headers) or (
        "grade" in keys and in_our_order + ("referable" in keys) + ("notice" in keys) > 1
    )


def choice(role: str, header: str = "HEADER") -> str:
    """The setting that gives a role this column, as messages spell it."""
    return f"`{role}_column={header and shlex.quote(header)}`"


def listed_headers(headers: Sequence[str]) -> str:
    """A table's first headers, for a message."""
    return ", ".join(repr(header[:40]) for header in headers[:20] if header)


def setting_of(key: str) -> str:
    """The setting that put this key among the headers that the user named."""
    return key if key == VALUES else f"{key}_column"


def _usual(role: str) -> str:
    return "|".join(filter(None, [header_key(role), USUAL_HEADERS.get(role)]))


@dataclass(frozen=True)
class Roles:
    """The roles that a command asks of a table, and the headers that the user named for them."""

    required: Sequence[str]
    optional: Sequence[str]
    named: Mapping[str, str]
    named_for_another: bool = False  # so where this table lacks such a header, the usual ones count
    id_is_patient: bool = False

    def fit(self, cells: Sequence[str]) -> int:
        """How much a row looks like the header: the number of roles that it names."""
        cells = self._with_pairs(cells)
        return sum(bool(self._candidates(role, cells)) for role in self._all())

    def required_fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many required roles a row names: counting stand-ins, and then not."""
        cells = self._with_pairs(cells)
        named = [role for role in self.required if self._candidates(role, cells)]
        others = (self._stood_in_for(role, cells) for role in self.required if role not in named)
        return len(named) + sum(others), len(named)

    def chosen(self, role: str, headers: Sequence[str]) -> bool:
        """Whether the user's choice for the role applies to a table with these headers."""
        if role not in self.named:
            return False
        name = self.named[role].strip()
        return not (name and self.named_for_another) or bool(_headed(name, headers))

    def locate(self, headers: Sequence[str], where: str) -> dict[str, int]:
        """Each role's column number. `where` names the header row in messages."""
        located: dict[str, int] = {}
        faults = []
        for role in self._all():
            found = self._candidates(role, headers)
            if len(found) > 1:
                both = " and ".join(repr(headers[column]) for column in found)
                faults.append(
                    f"{both} could each be the {role} column. "
                    f"Rename one, or choose with {choice(role)}."
                )
            elif found and found[0] in located.values():
                faults.append(
                    f"the column {headers[found[0]]!r} cannot have two roles. Name another column "
                    f"with `{role}_column`."
                )
            elif found:
                located[role] = found[0]
            elif self._is_needed(role, headers):
                faults.append(self._absence(role, headers))
        refuse_all([f"{where}: {fault}" for fault in faults])
        return located

    def _with_pairs(self, cells: Sequence[str]) -> list[str]:
        """The cells, and the header that each pair of left and right columns would get."""
        stems = eye_pairs(cells, self.named.values())
        return [*cells, *stems, *("image" for stem in stems if photograph_field(stem) is not None)]

    def _absence(self, role: str, headers: Sequence[str]) -> str:
        other = self._stand_in(role)
        yes_no = (
            f" If the table says only yes or no to referral, name that column with {choice(other)}."
            if other
            else ""
        )
        if role == "label" and not self.named.get(role) and holds_predictions(headers):
            ours = f"{_MODEL_HEADERS}|image|status|grade|referable|notice"
            added = [header for header in headers if header and not is_headed(ours, header)]
            alike = [header for header in added if re.search("grade|label|level", folded(header))]
            return (
                "this table holds a model's grades, but no label column to compare them with. Name "
                "the column of the true grades, as in "
                f"{choice(role, *(alike + added)[:1])}.{yes_no}"
            )
        return (
            f"there is no {role} column among {listed_headers(headers)}. Give that column the "
            f"header {self.named.get(role) or role!r}, or name it with {choice(role)}.{yes_no}"
        )

    def _is_needed(self, role: str, headers: Sequence[str]) -> bool:
        if self.named.get(role) and not self.named_for_another:
            return True
        return role in self.required and not self._stood_in_for(role, headers)

    def _stand_in(self, role: str) -> str:
        return STAND_INS[role] if STAND_INS.get(role) in self.optional else ""

    def _stood_in_for(self, role: str, headers: Sequence[str]) -> bool:
        return bool(self._stand_in(role) and self._candidates(self._stand_in(role), headers))

    def _all(self) -> list[str]:
        return [*self.required, *self.optional]

    def _candidates(self, role: str, headers: Sequence[str]) -> list[int]:
        if self.chosen(role, headers):
            return _headed(self.named[role].strip(), headers)
        # So `grade` is the label in a label table, and the prediction where one is asked for.
        taken = {header_key(self.named.get(other, other)) for other in self._all() if other != role}
        if role in ("label", "referable_label") and holds_predictions(headers):
            taken |= _MODEL_ANSWERS
        free = [i for i, header in enumerate(headers) if header_key(header) not in taken]
        for pattern, first_counts in self._ranks(role, headers):
            if found := [i for i in free if is_headed(pattern, headers[i])]:
                return found[:1] if first_counts else found
        return []

    def _ranks(self, role: str, headers: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """The role's headers, the likeliest first, and whether the first of several counts."""
        yield _usual(role), role in RANKED_HEADERS and role not in USUAL_HEADERS
        if not self.named.get(STAND_INS.get(role, "")):
            yield VAGUE_HEADERS.get(role, ""), False
        yield from ((pattern, True) for pattern in RANKED_HEADERS.get(role, []))
        if role == "patient" and self.id_is_patient:
            yield "id", True
        if role == "label" and not self.named.get(STAND_INS[role]):
            if not any(is_headed("l(eft)?(eye)?(grade)?", header) for header in headers):
                yield "rm?(grade)?", False  # the English codes, where R is not the right eye
            if any(is_headed(MACULOPATHY_HEADERS, header) for header in headers):
                yield "retinopathy(level)?", False
        # They mean the prediction where one is asked for, and else the reference.
        graded = "grade" if "grade" in self._all() else "label"
        if role == STAND_INS[graded] and not self._candidates(graded, headers):
            yield REFERRAL_HEADERS, False


def _headed(name: str, headers: Sequence[str]) -> list[int]:
    """The columns of a header that the user typed. The exact spelling wins."""
    exact = [i for i, header in enumerate(headers) if name and header == name]
    key = header_key(name)
    return exact or [i for i, header in enumerate(headers) if key and header_key(header) == key]


def find_header(name: str, headers: Sequence[str]) -> str | None:
    """The first of `headers` that the user's `name` means."""
    return next((headers[column] for column in _headed(name.strip(), headers)), None)
