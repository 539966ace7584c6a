"""Which column of a table plays which role."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from drjax.errors import UserError

# Besides these, every role answers to its own name.
USUAL_HEADERS = {
    "image": "image_id, image_name, image_path, image_file, id_code, img, file, file_name, "
    "file_path, path, photo, photograph",
    "label": "labels, diagnosis, level, grade, dr_grade, dr_level, adjudicated_dr_grade, "
    "retinopathy_grade, true_grade, true_label, truth, ground_truth, reference_grade, y_true",
    "grade": "prediction, predicted, predicted_grade, predicted_label, pred, y_pred",
    "patient": "patient_id, patient_number, subject, subject_id, participant, participant_id, mrn",
    "split": "subset, partition",
    "gradable": "gradeable, adjudicated_gradable",
    "referable_label": "referral_label, refer_label, true_referable, referable_truth",
}
# These often mean something else, such as a row's number, so they count only when alone.
VAGUE_HEADERS = {"image": "id, name", "label": "class, target, severity, dr, reference"}
# One table often has several of these, as `visit_id` and `visit_date`, so the first found counts.
RANKED_HEADERS = {
    "eye": "eye, laterality, image_laterality, eye_side, side",
    "visit": "visit, visit_id, visit_number, visit_no, encounter, encounter_id, episode, "
    "episode_id, visit_date, exam_date, screening_date",
}
# A table that lacks five grades may answer yes or no instead, under these headers too.
STAND_INS = {"label": "referable_label", "grade": "referable"}
REFERRAL_HEADERS = "referable, refer, referral, referable_dr, rdr"


def folded(text: str) -> str:
    """Drops letter case, and the ways in which Unicode can spell one letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def patient_key(patient: str) -> str:
    """The same for one patient typed in two ways. A spreadsheet may drop leading zeros."""
    return folded(patient).lstrip("0") or patient[:1]


def plain(text: str) -> str:
    """Drops what people vary freely: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", folded(text))


@functools.lru_cache(maxsize=2**14)  # each role looks at each cell
def _key(header: str) -> str:
    return plain(re.sub(r"\(0\W+4\)", "", header))  # as in "DR grade (0-4)"


def answers_to(role: str, header: str) -> bool:
    """Whether a column with this header could be taken for the role."""
    lists = (names.get(role, "") for names in (USUAL_HEADERS, VAGUE_HEADERS, RANKED_HEADERS))
    return _key(header) in set(_keys(",".join([role, *lists])))


def heads_referrals(header: str) -> bool:
    return _key(header) in _keys(REFERRAL_HEADERS)


def _keys(names: str) -> list[str]:
    return [key for name in names.split(",") if (key := _key(name))]


@dataclass(frozen=True)
class Roles:
    """The roles that a command asks of a table, and the headers that the user named for them."""

    required: Sequence[str]
    optional: Sequence[str]
    named: Mapping[str, str]
    named_for_another: bool = False  # so where this table lacks such a header, the usual ones count

    def fit(self, cells: Sequence[str]) -> int:
        """How much a row looks like the header: the number of roles that it names."""
        return sum(bool(self._candidates(role, cells)) for role in self._all())

    def required_fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many required roles a row names: counting stand-ins, and then not."""
        named = [role for role in self.required if self._candidates(role, cells)]
        others = (self._stood_in_for(role, cells) for role in self.required if role not in named)
        return len(named) + sum(others), len(named)

    def locate(self, headers: Sequence[str], where: str) -> dict[str, int]:
        """Each role's column number. `where` names the header row in messages."""
        located: dict[str, int] = {}
        for role in self._all():
            found = self._candidates(role, headers)
            if len(found) > 1:
                both = " and ".join(repr(headers[column]) for column in found)
                raise UserError(
                    f"{where}: {both} could each be the {role} column. "
                    f"Rename one, or choose with --{role}_column=HEADER."
                )
            if found and found[0] in located.values():
                raise UserError(
                    f"{where}: {headers[found[0]]!r} is named for two roles. "
                    f"Give --{role}_column another header."
                )
            if found:
                located[role] = found[0]
            elif self._is_needed(role, headers):
                seen = ", ".join(repr(header[:40]) for header in headers[:20] if header)
                other = self._stand_in(role)
                raise UserError(
                    f"{where}: no {role} column among {seen}. Head one "
                    f"{self.named.get(role) or role!r}, or name it with --{role}_column=HEADER."
                    + (f" For yes or no, use --{other}_column=HEADER." if other else "")
                )
        return located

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
        keys = [_key(header) for header in headers]

        def headed(names: set[str]) -> list[int]:
            return [i for i, key in enumerate(keys) if key and key in names]

        if role in self.named:
            name = self.named[role].strip()
            exact = [i for i, header in enumerate(headers) if name and header == name]
            found = exact or headed({_key(name)})
            if found or not (name and self.named_for_another):
                return found
        # So `grade` is the label in a label table, and the prediction where one is asked for.
        taken = {_key(self.named.get(other, other)) for other in self._all() if other != role}
        ranks = (headed(set(names) - taken) for names in self._ranks(role, headers))
        found = next(filter(None, ranks), [])
        return found[:1] if role in RANKED_HEADERS else found

    def _ranks(self, role: str, headers: Sequence[str]) -> Iterator[list[str]]:
        """The headers that a role answers to, the likeliest first."""
        yield _keys(f"{role},{USUAL_HEADERS.get(role, '')}")
        yield _keys(VAGUE_HEADERS.get(role, ""))
        yield from ([key] for key in _keys(RANKED_HEADERS.get(role, "")))
        # They mean the prediction where one is asked for, and else the reference.
        graded = "grade" if "grade" in self._all() else "label"
        if role == STAND_INS[graded] and not self._candidates(graded, headers):
            yield _keys(REFERRAL_HEADERS)
