"""docs/reference/python.md: the public names, from their signatures and docstrings."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

import drjax
from generators.docstrings import attribute_meanings, source_of
from generators.markdown import code, glossary

# A name without a module is imported from `drjax` itself. A test checks that all of those are here.
SECTIONS = {
    "Trained models": """
        load_model Model drjax.data.predictions:Predictions drjax.inference.outputs:Embeddings
        drjax.inference.outputs:Explanation drjax.inference.outputs:Inferred Status
        drjax.stats.decisions:decide""",
    "Metrics and intervals": """
        score_arrays Score Interval quadratic_kappa bootstrap
        drjax.workflows.score:score_predictions drjax.scoring.score:ScoreOptions
        drjax.workflows.score:score_difference drjax.stats.curves:roc_curve
        drjax.stats.curves:reliability_bins""",
    "Reading tables": "drjax.data.tables:read_table drjax.data.predictions:read_predictions",
    "The paper's gate and head": """
        init_gate gate fuse init_ordinal_head ordinal_head ordinal_loss ordinal_grade
        grade_probabilities""",
    "The whole network": """
        Architecture drjax.model.weights:load_backbone drjax.model.grader:init_grader
        drjax.model.grader:apply_grader drjax.model.grader:apply_averaged
        drjax.model.saliency:apply_explained drjax.model.grader:Outputs
        drjax.model.architecture:Compute""",
    "Training": """
        base_config example_losses mean_loss drjax.model.grader:layer_depths
        drjax.training.recipe:Recipe drjax.training.step:train_step""",
    "Your own parts": "Backbone Fusion Head",
    "Speed and errors": "tune_process drjax.model.loops:compiler_options UserError",
}
_METHODS = {"Model": ("predict", "embed", "explain", "preprocess", "apply", "variables")}
_EXPLAINED_ELSEWHERE = {
    "Score": "Its attributes are the [keys of the JSON](reference/formats.md#score), and "
    "`to_json()` returns them as a dictionary.",
    "Status": "",
}


def _home_and_name(entry: str) -> tuple[str, str]:
    module, _, name = entry.rpartition(":")
    return module or drjax.__name__, name


HOMES = {n: home for text in SECTIONS.values() for home, n in map(_home_and_name, text.split())}
_IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "np": "import numpy as np",
    "HEADS": "from drjax.model.heads import HEADS",
    **{name: f"from {home} import {name}" for name, home in HOMES.items()},
}


def blocks() -> Iterator[str]:
    for title, entries in SECTIONS.items():
        yield f"## {title}"
        for home, name in map(_home_and_name, entries.split()):
            thing = pkgutil.resolve_name(f"{home}:{name}")
            source = source_of(thing)
            yield from _entry(name, f"{home}.{name}", source)
            if name in _EXPLAINED_ELSEWHERE:
                yield _EXPLAINED_ELSEWHERE[name]
            elif source.is_class:
                yield glossary("Attribute", attribute_meanings(thing))
            for method in _METHODS.get(name, ()):
                yield from _entry(f"{name}.{method}", f"{name.lower()}.{method}", source[method])


def _entry(title: str, path: str, source: Any) -> Iterator[str]:
    yield f"### {title}"
    yield f"```text\n{_signature(path, source)}\n```"
    for section in source.docstring.parsed:
        yield _section(section)
    returned = re.findall(r"\w+", str(getattr(source, "returns", "")))
    for name in (name for name in returned if name in HOMES):
        yield f"See [{name}](#{name.lower()}) for what the result holds."


def _signature(path: str, source: Any) -> str:
    """Without annotations, since the docstring gives the shapes. A result's class is only named."""
    takes_arguments = source.is_function or any(
        section.kind == "parameters" for section in source.docstring.parsed
    )
    if not takes_arguments:
        return path
    signature = inspect.signature(pkgutil.resolve_name(source.path))
    bare = [_bare(parameter) for name, parameter in signature.parameters.items() if name != "self"]
    return path + str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def _bare(parameter: inspect.Parameter) -> inspect.Parameter:
    """A default that is an object would print its address or all its fields, so it is `...`."""
    default = parameter.default
    plain = default is parameter.empty or isinstance(default, str | int | float | tuple | None)
    return parameter.replace(annotation=parameter.empty, default=default if plain else ...)


def _section(section: Any) -> str:
    match section.kind.value:
        case "text":
            return section.value
        case "parameters":
            return glossary("Argument", {p.name: _sentence(p.description) for p in section.value})
        case "returns":
            return "**Returns:** " + " ".join(entry.description for entry in section.value)
        case "raises":
            raised = (f"{code(e.annotation)}: {_sentence(e.description)}" for e in section.value)
            return "**Raises** " + " ".join(raised)
        case "admonition" if section.title == "Example":
            return _example(section.value.description)
        case "admonition":
            return f"**{section.title}:** {section.value.description}"
        case "attributes":  # `blocks` shows them, however they are written
            return ""
    raise ValueError(f"The manual cannot show a docstring's section of {section.kind.value}.")


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _example(session: str) -> str:
    """With the imports that the docstring's own module spared it, so that it can be pasted."""
    used = set(re.findall(r"(?<![\w.\"])\w+", session)) - set(re.findall(r"import (\w+)", session))
    imports = (line for name, line in _IMPORTS.items() if name in used and line not in session)
    return "```pycon\n" + "".join(f">>> {line}\n" for line in imports) + f"{session}\n```"
