"""The page on which a person works through graded photographs, and records their own grades."""

from pathlib import Path

from drjax.files import OWN_SUFFIX


def pictures_folder(page: Path) -> Path:
    """Holds a page's copies of photographs. Its suffix keeps it out of every search for those."""
    return page.with_name(f"{page.name}.pictures{OWN_SUFFIX}")
