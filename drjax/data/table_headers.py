"""Which column of a table plays which role."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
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
}
# These often mean something else, such as a row's number, so they count only when alone.
VAGUE_HEADERS = {"image": "id, name", "label": "class, target, severity, dr, reference"}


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


@dataclass(frozen=True)
class Roles:
    """The roles that a command asks of a table, and the headers that the user named for them."""

    required: Sequence[str]
    optional: Sequence[str]
    named: Mapping[str, str]

    def fit(self, cells: Sequence[str]) -> int:
        """How much a row looks like the header: the number of roles that it names."""
        return sum(bool(self._candidates(role, cells)) for role in self._all())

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
            elif role in self.required or self.named.get(role):
                seen = ", ".join(repr(header[:40]) for header in headers[:20] if header)
                raise UserError(
                    f"{where}: no {role} column among {seen}. Head one "
                    f"{self.named.get(role) or role!r}, or name it with --{role}_column=HEADER."
                )
        return located

    def _all(self) -> list[str]:
        return [*self.required, *self.optional]

    def _candidates(self, role: str, headers: Sequence[str]) -> list[int]:
        keys = [_key(header) for header in headers]

        def headed(names: set[str]) -> list[int]:
            return [i for i, key in enumerate(keys) if key and key in names]

        if role in self.named:
            name = self.named[role].strip()
            exact = [i for i, header in enumerate(headers) if name and header == name]
            return exact or headed({_key(name)})
        # So `grade` is the label in a label table, and the prediction where one is asked for.
        taken = {_key(self.named.get(other, other)) for other in self._all() if other != role}
        usual = {_key(name) for name in [role, *USUAL_HEADERS.get(role, "").split(",")]}
        vague = {_key(name) for name in VAGUE_HEADERS.get(role, "").split(",")}
        return headed(usual - taken) or headed(vague - taken)
