"""The flags that name a labelled set, and the columns of its table."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from drjax.cli.flags.values import user_path
from drjax.errors import UserError

if TYPE_CHECKING:
    from drjax.data.examples import LabelledSet


DATA_DIR = Path("data")
LABEL_ROLES = (
    *("image", "label", "referable_label", "gradable"),
    *("patient", "eye", "visit", "site", "split"),
)
_COLUMN_CONTENTS = {
    "image": "each photograph's file name",
    "label": "the true grade, from 0 to 4",
    "referable_label": "the true referral, as yes or no",
    "gradable": "whether the human grader could grade the photograph",
    "patient": "the patient's ID",
    "eye": "which eye was photographed",
    "visit": "the visit's ID or date",
    "site": "the site where the photograph was taken",
    "split": "each photograph's split: train, validation or test",
    "oedema": "the label for macular oedema, if the model predicts it",
    "grade": "the predicted grade, from 0 to 4",
    "referable": "the decision to refer, as yes or no",
    "p_referable": "the predicted probability of referable disease",
    "status": "ok, or the reason why a row has no grade",
}


def add_column_flags(parser: argparse.ArgumentParser, roles: Sequence[str]) -> None:
    group = parser.add_argument_group(
        "columns",
        "By default drjax finds each column of a table by its usual headers, so you need these "
        "flags only for unusual ones. An empty value turns an optional column off. If each eye "
        "has a column of its own, name both as LEFT,RIGHT.",
    )
    for role in roles:
        meaning = f"The column that holds {_COLUMN_CONTENTS[role]}."
        group.add_argument(f"--{role}_column", metavar="HEADER", help=meaning)
    group.add_argument(
        "--values",
        action="append",
        metavar="COLUMN:OLD=NEW,...",
        help="Translates a column's own words or codes before they are read, as in "
        "--values=eye:1=right,2=left. Repeat the flag for more columns.",
    )
    if "label" in roles:
        group.add_argument(
            "--maculopathy_column",
            metavar="HEADER",
            help="The column of the codes M0 and M1, in a table whose labels are the English "
            "programme's R0 to R3.",
        )
        group.add_argument(
            "--fallback_label_column",
            metavar="HEADER",
            help="The column that gives the label where the label column is blank, as the "
            "model's grade does beside a column of corrections. Give an empty value to "
            "leave those rows out.",
        )


def named_columns(flags: argparse.Namespace) -> dict[str, str]:
    """The headers that the user named, by role, and the values, as `read_table` takes them."""
    headers = {
        flag.removesuffix("_column"): header
        for flag, header in vars(flags).items()
        if flag.endswith("_column") and header is not None
    }
    return headers | translations(flags.values)


def translations(rules: Sequence[str] | None) -> dict[str, str]:
    from drjax.data.tables.headers import VALUES

    return {VALUES: "\n".join(rules)} if rules else {}


def add_set_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=user_path,
        metavar="DATA",
        help="The labelled photographs: a label table (CSV or xlsx), a folder with one subfolder "
        "for each grade, or the name or folder of a known public set such as idrid.",
    )
    parser.add_argument(
        "--images",
        type=user_path,
        metavar="DIR",
        help="The folder that holds a label table's photographs. Default: the table's own folder.",
    )
    parser.add_argument(
        "--data_dir",
        type=user_path,
        default=DATA_DIR,
        metavar="DIR",
        help=f"The folder that holds the known public sets. Default: {DATA_DIR}.",
    )
    add_column_flags(parser, [*LABEL_ROLES, "oedema"])


def set_of(flags: argparse.Namespace, tasks: Sequence[str] = ()) -> LabelledSet:
    """The set that the flags name, with the labels of a model's further `tasks`."""
    from drjax.data.examples import OEDEMA
    from drjax.data.sets.opening import open_set

    # A folder named like a known set is that folder, unless --data_dir says where the set is.
    by_name = flags.data_dir != DATA_DIR or not flags.data.exists()
    source = flags.data if by_name else flags.data.absolute()
    columns = named_columns(flags)
    if columns.get(OEDEMA) and OEDEMA not in tasks:
        raise UserError(
            "--oedema_column is for evaluating a model that predicts oedema. Leave it out."
        )
    found = open_set(str(source), flags.data_dir, flags.images, columns, dict.fromkeys(tasks, ""))
    if not found.examples:
        raise UserError(
            f"No row of {found.name} has a grade, or a yes or no for referral. A set that has "
            "only other labels can be used for training, but not here."
        )
    return found
