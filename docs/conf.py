"""Sphinx's settings for the manual. `make docs` builds it, and fails on any warning."""

from importlib.metadata import version as installed_version

from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx

project = "drjax"
author = "The drjax developers"
release = installed_version("drjax-fundus")

extensions = ["myst_parser"]
myst_heading_anchors = 6  # with GitHub's slugs, so that one link works in both places
myst_enable_extensions = ["html_image"]
smartquotes = False  # it would turn the hyphens of a flag into a dash

html_theme = "alabaster"  # it loads no font or script from another host
html_theme_options = {"page_width": "1240px", "body_max_width": "none", "sidebar_width": "260px"}
html_show_copyright = False
html_copy_source = False

# A page that is missing here fails the build.
NAVIGATION = {
    "Tutorials": """
        tutorials/grade_a_folder tutorials/reproduce_the_paper tutorials/train_on_your_data
        tutorials/python""",
    "How-to guides": """
        grading worklist audit validating calibrating data fine_tuning study extending exporting
        clusters""",
    "Explanations": """
        method reproduction new_sites statistics splits gradability model_card screening
        performance""",
    "Reference": """
        reference/commands reference/python configs reference/statuses reference/formats
        photographs tables scoring runs report models functions""",
    "Contributing": "development",
}


def _add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Sphinx wants directives in the first page. Adding them here keeps its file plain Markdown."""
    if page == app.config.root_doc:
        for caption, pages in NAVIGATION.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages.split(), "```"]
            source[0] += "\n".join(lines) + "\n"


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)  # GitHub knows this language, and Pygments does not
    app.connect("source-read", _add_navigation)
