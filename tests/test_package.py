"""The package as users meet it: imported, installed, and with its layers in order."""

import ast
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

import drjax
from drjax.cli.main import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LAYERS = [
    *("cli", "workflows", "runs", "report", "calibration", "inference", "training"),
    *("scoring", "data", "runtime", "model", "stats", "fundus"),
]


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout


def test_importing_is_light_and_using_changes_no_setting():
    assert python("import sys, drjax; print({'jax', 'cv2'} & set(sys.modules))") == "set()\n"
    settings = "(dict(jax.config.values), dict(os.environ), cv2.getNumThreads())"
    code = f"""
import os, cv2, jax, flax.linen, grain, optax, orbax.checkpoint, sklearn, sys, tensorflow_datasets
before = {settings}
from drjax import *
print(before == {settings}, {{'torch', 'tensorflow'}} & set(sys.modules))
"""
    assert python(code) == "True set()\n"


def test_a_researchers_own_flax_code_runs_with_our_pins():
    from flax import nnx

    assert nnx.Linear(2, 3, rngs=nnx.Rngs(0)).kernel.shape == (2, 3)


def test_the_version_is_the_projects(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"drjax {PROJECT['version']}\n"


def test_the_citation_has_the_projects_version_and_credits_the_paper():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == PROJECT["version"]
    assert citation["references"][0]["url"] in (ROOT / "README.md").read_text(encoding="utf-8")


def test_an_install_from_git_gets_both_models_every_file_and_the_command():
    """An installer builds the wheel from the committed files alone."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is not a git checkout")
    listing = ["git", "ls-files", "drjax", "configs"]
    committed = set(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines())
    models = {f"drjax/{name}_model/arrays.safetensors" for name in ("shipped", "gradability")}
    assert models <= committed
    packed = {Path(file.path) for file in WheelBuilder(str(ROOT)).recurse_included_files()}
    assert {ROOT / name for name in committed} - packed == set()
    assert pkgutil.resolve_name(PROJECT["scripts"]["drjax"]) is main


def test_the_promised_names_exist():
    names = "gate fuse ordinal_head ordinal_loss ordinal_grade quadratic_kappa bootstrap load_model"
    assert all(callable(getattr(drjax, name)) for name in names.split())


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    imported = {
        node.module.split(".")[1]
        for path in (ROOT / "drjax" / layer).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("drjax.")
    }
    assert imported
    assert not imported & set(LAYERS[: LAYERS.index(layer)])


def test_no_message_below_the_command_line_spells_a_flag():
    spelled = []
    # The report gives its reader a whole command to copy.
    allowed = {*(ROOT / "drjax/cli").rglob("*.py"), ROOT / "drjax/report/threshold_view.py"}
    for path in set((ROOT / "drjax").rglob("*.py")) - allowed:
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (n for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        spelled += [
            (path, n.lineno) for n in texts if re.search(r"(?<![\w-])--[a-z]", str(n.value))
        ]
    assert spelled == []


def test_every_link_in_the_plain_files_leads_to_a_file_and_a_heading():
    """Sphinx reads neither README.md nor CHANGELOG.md, and accepts anchors that GitHub lacks."""

    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
