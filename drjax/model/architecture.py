"""What a grader is made of, and how it runs. JAX is imported only when a part is looked up."""

from __future__ import annotations

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from drjax.errors import UserError

if TYPE_CHECKING:
    from drjax.model.backbones.base import Backbone
    from drjax.model.fusion import Fusion
    from drjax.model.heads import Head

Part = TypeVar("Part")

FLIPS = ((), (2,), (1,), (1, 2))  # the reversed axes: none, left to right, upside down, both
FLIP_COUNTS = (1, 2, 4)
POOLINGS = ("mean", "mean_max")
LAYOUTS = ("auto", "stock", "tuned")
PRECISIONS = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The parts that a grading network is made of.

    Each part is given by a built-in name, or as `module:attribute` for one of your own.

    Args:
        backbones: The backbones' names. Each backbone sees its own view of a photograph.
        fusion: How the backbones' pooled features are joined.
        head: The main task's head. With "binary", the model says only whether to refer.
        flips: How many flips of each view the test-time augmentation averages over: 1, 2 or 4.
        tasks: The name and the head of each further task. All heads see the same features.
        pooling: How a feature map becomes a vector. "mean" takes each channel's mean, and
            "mean_max" also appends 0.15 times each channel's maximum.

    Example:
        >>> Architecture(("v2_b0",), "concat", "corn", tasks=(("oedema", "binary"),)).widths
        (1280,)
    """

    backbones: tuple[str, ...] = ("b0", "b3")
    fusion: str = "gate"
    head: str = "ordinal"
    flips: int = 1
    tasks: tuple[tuple[str, str], ...] = ()
    pooling: str = "mean"

    def __post_init__(self) -> None:
        if isinstance(self.backbones, str) or not self.backbones:
            raise ValueError(f"`backbones` must be a tuple of names, not {self.backbones!r}.")
        _require_choice("flips", self.flips, FLIP_COUNTS)
        _require_choice("pooling", self.pooling, POOLINGS)
        # JSON gives lists, and `jit` needs a static argument to be hashable.
        object.__setattr__(self, "backbones", tuple(self.backbones))
        object.__setattr__(self, "tasks", tuple(map(tuple, self.tasks)))
        if any(len(task) != 2 for task in self.tasks) or len(dict(self.tasks)) < len(self.tasks):
            raise ValueError(
                f"`tasks` must be (name, head) pairs with different names: {self.tasks}."
            )

    @property
    def is_binary(self) -> bool:
        """Whether the main task is yes or no."""
        return self.head == "binary"

    @property
    def custom_parts(self) -> tuple[str, ...]:
        """The parts that are a user's own code, each as `module:attribute`."""
        names = (*self.backbones, self.fusion, self.head, *dict(self.tasks).values())
        return tuple(name for name in names if ":" in name)

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of each branch's pooled features."""
        pools = 2 if self.pooling == "mean_max" else 1
        return tuple(pools * backbone.width for backbone in self.find_backbones())

    @property
    def depth(self) -> int:
        """The number of stages in the deepest backbone."""
        return max(backbone.depth for backbone in self.find_backbones())

    def find_backbones(self) -> tuple[Backbone, ...]:
        return tuple(map(find_backbone, self.backbones))

    def find_fusion(self) -> Fusion:
        from drjax.model.fusion import FUSIONS, Fusion

        return _find(self.fusion, FUSIONS, Fusion)

    def find_head(self) -> Head:
        return _find_head(self.head)

    def find_task_heads(self) -> dict[str, Head]:
        return {task: _find_head(head) for task, head in self.tasks}


@dataclasses.dataclass(frozen=True)
class Compute:
    """How the backbones run. Outside training it changes results by rounding only.

    Args:
        layout: "tuned" for the layers that are fast on a CPU, "stock" for XLA's own, or "auto".
        dtype: the feature maps' precision, "float32" or "bfloat16". Weights are always float32.
        drop_path: stochastic depth (Huang et al., 2016). In training, an example skips a residual
            block with a probability that rises with depth from 0 towards this.
        frozen_stages: in training, so many of each backbone's first stages get no gradient and
            run as they do in inference: BatchNorm keeps its statistics, and no block is skipped.
    """

    layout: str = "auto"
    dtype: str = "float32"
    drop_path: float = 0.0
    frozen_stages: int = 0

    def __post_init__(self) -> None:
        _require_choice("layout", self.layout, LAYOUTS)
        _require_choice("dtype", self.dtype, PRECISIONS)
        if not 0 <= self.drop_path < 1:
            raise ValueError(f"`drop_path` must be at least 0 and below 1, not {self.drop_path}.")
        if self.frozen_stages < 0:
            raise ValueError(f"`frozen_stages` must be 0 or more, not {self.frozen_stages}.")


def find_backbone(name: str) -> Backbone:
    from drjax.model.backbones import BACKBONES
    from drjax.model.backbones.base import Backbone

    return _find(name, BACKBONES, Backbone)


def import_part(name: str, what: str) -> Any:
    """A user's own `module:attribute`. `what` says what it is for, as in "head" or "loss"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(f"The {what} '{name}' cannot be imported: {error}") from error


def _find_head(name: str) -> Head:
    from drjax.model.heads import HEADS, Head

    return _find(name, HEADS, Head)


def _find(name: str, built_in: Mapping[str, Part], kind: type[Part]) -> Part:
    what = kind.__name__.lower()
    if ":" not in name:
        if name not in built_in:
            raise UserError(
                f"There is no {what} '{name}'. Choose from {', '.join(built_in)}, "
                "or name your own as module:attribute."
            )
        return built_in[name]
    part = import_part(name, what)
    if not isinstance(part, kind):
        raise UserError(f"'{name}' is not a drjax.{kind.__name__}.")
    return part


def _require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, not {value!r}.")
