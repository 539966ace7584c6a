"""Makes the page of a run, an evaluation or a study again."""

from pathlib import Path

from drjax.errors import UserError
from drjax.files import check_output
from drjax.runs.folder import RunFolder
from drjax.runs.report import STUDY, write_run_report, write_study_report


def report(folder: Path, *, shareable: bool = False, output: Path | None = None) -> Path:
    """Writes a folder's page from its saved results. It needs neither the data nor the model.

    Args:
        folder: A finished run, an evaluation or a study.
        shareable: Leaves out photographs, file names, paths and the names of small groups.
        output: The one file to write. By default the page and its figures go into `folder`.

    Returns:
        The page's path.

    Raises:
        UserError: If the results are not whole, or a file of the user's would be replaced.

    Example:
        >>> report(Path("runs/demo/seed42"), shareable=True, output=Path("for_review.html"))
    """
    if output is not None:
        if output.suffix.lower() not in (".html", ".htm"):
            raise UserError(
                f"The report is an HTML page, and {output} is not named like one. Give a file name "
                "that ends in .html."
            )
        check_output(output)
    if (folder / STUDY).exists():
        return write_study_report(folder, shareable, output)
    return write_run_report(RunFolder(folder), shareable, output)
