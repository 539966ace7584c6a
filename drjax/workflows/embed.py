"""Writes the features of files and folders, for a linear probe, a search or a plot."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drjax.data.predictions import table_name
from drjax.errors import UserError
from drjax.files import write_output
from drjax.inference.model import Model
from drjax.inference.outputs import Embeddings
from drjax.inference.photographs import (
    Photograph,
    check_any_exists,
    check_output_beside,
    find_photographs,
)
from drjax.inference.progress import Columns, finish, progress_file


class Embedded(NamedTuple):
    rows: Embeddings
    passed_over: Mapping[str, int]  # what the folders held besides
    resumed: int  # the rows that a stopped job had made


def embed(model: Model, paths: Sequence[Path | str], output: Path) -> Embedded:
    """Writes the arrays `image`, `status` and `features`, whole. A stopped job goes on.

    Args:
        model: Its features are what its head sees.
        paths: Photographs, and folders to search. Each photograph gets a row, and the features of
            a refused one are NaN.
        output: An .npz file, which `numpy.load` reads without pickle.

    Raises:
        UserError: Before any work, if the output cannot be written or is a file of the user's.
    """
    photographs, passed_over = find_photographs(paths)
    check_any_exists(paths)
    if output.suffix.lower() != ".npz":
        raise UserError(
            "The features are saved as NumPy arrays, so the file's name must end in .npz. Use "
            f"`output={output.stem}.npz`."
        )
    check_output_beside(output, photographs)
    model = model.for_job(len(photographs))

    def compute(left: Sequence[Photograph]) -> Iterator[Columns]:
        for batch in model.stream_embeddings(left):
            yield {"status": batch.status, "features": batch.features}

    columns, resumed = finish(compute, photographs, model.identity, output, "Embedding")
    rows = Embeddings(np.array([table_name(name) for name, _ in photographs]), **columns)
    with write_output(output) as draft, draft.open("wb") as file:
        np.savez(file, **rows._asdict())
    progress_file(output).unlink(missing_ok=True)
    return Embedded(rows, passed_over, resumed)
