"""EfficientNetV2 (Tan and Le, 2021), whose early stages use full 3×3 convolutions."""

from drjax.model.backbones.convnet import Design, Stage, backbone_of

_B0 = (
    Stage(expansion=1, kernel=3, stride=1, channels=16, blocks=1, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=32, blocks=2, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=48, blocks=2, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=96, blocks=3),
    Stage(expansion=6, kernel=3, stride=1, channels=112, blocks=5),
    Stage(expansion=6, kernel=3, stride=2, channels=192, blocks=8),
)
_S = (
    Stage(expansion=1, kernel=3, stride=1, channels=24, blocks=2, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=48, blocks=4, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=64, blocks=4, fused=True),
    Stage(expansion=4, kernel=3, stride=2, channels=128, blocks=6),
    Stage(expansion=6, kernel=3, stride=1, channels=160, blocks=9),
    Stage(expansion=6, kernel=3, stride=2, channels=256, blocks=15),
)

BACKBONES = {
    "v2_b0": backbone_of(
        Design(stem=32, stages=_B0, top=1280, tensorflow=True),
        pretrained="timm/tf_efficientnetv2_b0.in1k",
        licence="Apache-2.0",
        evidence_stage=3,  # stride 8: at 16 the shipped model's peaks lie beside lesions
    ),
    "v2_s": backbone_of(
        Design(stem=24, stages=_S, top=1280, tensorflow=True),
        mean=(0.5, 0.5, 0.5),
        deviation=(0.5, 0.5, 0.5),
        pretrained="timm/tf_efficientnetv2_s.in21k_ft_in1k",
        licence="Apache-2.0",
    ),
}
