"""EfficientNet (Tan and Le, 2019): one table of stages, stretched in width and in depth."""

import math

from drjax.model.backbones.base import Backbone
from drjax.model.backbones.convnet import Design, Stage, backbone_of

STAGES = (
    Stage(expansion=1, kernel=3, stride=1, channels=16, blocks=1),
    Stage(expansion=6, kernel=3, stride=2, channels=24, blocks=2),
    Stage(expansion=6, kernel=5, stride=2, channels=40, blocks=2),
    Stage(expansion=6, kernel=3, stride=2, channels=80, blocks=3),
    Stage(expansion=6, kernel=5, stride=1, channels=112, blocks=3),
    Stage(expansion=6, kernel=5, stride=2, channels=192, blocks=4),
    Stage(expansion=6, kernel=3, stride=1, channels=320, blocks=1),
)
_SCALINGS = ((1.0, 1.0), (1.0, 1.1), (1.1, 1.2), (1.2, 1.4), (1.4, 1.8))  # of B0 to B4


def scaled(width: float, depth: float, stages: int = len(STAGES)) -> Design:
    def channels(base: int) -> int:
        """The nearest multiple of 8, but never more than a tenth short."""
        rounded = max(8, int(base * width + 4) // 8 * 8)
        return rounded + 8 if rounded < 0.9 * base * width else rounded

    stretched = tuple(
        stage._replace(channels=channels(stage.channels), blocks=math.ceil(stage.blocks * depth))
        for stage in STAGES[:stages]
    )
    return Design(stem=channels(32), stages=stretched, top=channels(1280))


def _member(number: int, repository: str, tensorflow: bool = False) -> Backbone:
    design = scaled(*_SCALINGS[number])._replace(tensorflow=tensorflow)
    return backbone_of(design, pretrained=repository, licence="Apache-2.0")


BACKBONES = {
    "b0": _member(0, "timm/efficientnet_b0.ra_in1k"),
    "b3": _member(3, "timm/efficientnet_b3.ra2_in1k"),
    **{
        f"tf_b{number}": _member(number, f"timm/tf_efficientnet_b{number}.ns_jft_in1k", True)
        for number in range(len(_SCALINGS))
    },
    # B0 as far as stride 16, for small models.
    "b0_early": backbone_of(
        scaled(1.0, 1.0, stages=4)._replace(top=0),
        pretrained="timm/efficientnet_b0.ra_in1k",
        licence="Apache-2.0",
    ),
    # Narrow and shallow, for the demo and for tests.
    "narrow": backbone_of(scaled(0.25, 0.25, stages=3)),
    "tiny": backbone_of(scaled(0.05, 0.25, stages=1)),
}
