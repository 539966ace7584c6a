"""The config's sections that say how the weights are fitted, and which epoch's are kept."""

import dataclasses
import math

from drjax.settings import setting

# The column of history.csv that each way of choosing the epoch maximises.
SELECTION_COLUMNS = {
    "qwk": "validation_qwk",
    "site_qwk": "validation_site_qwk",
    "site_auc": "validation_site_auc",
    "last": "epoch",
}


@dataclasses.dataclass(frozen=True)
class OptimizerConfig:
    schedule: str = setting(
        "constant",
        "What the learning rate does after the warm-up. It stays `constant`, or falls to 0 along "
        "a `cosine`.",
        choices=("constant", "cosine"),
    )
    warmup: float = setting(
        0.0,
        "The share of all training steps over which the learning rate rises from 0.",
        within=(0, 1),
    )
    weight_decay: float = setting(
        0.0,
        "AdamW's weight decay. It applies to all weights except biases and scales.",
        within=(0, 1),
    )
    average: float = setting(
        0.0,
        "If above 0, the saved model is an exponential moving average (EMA) of the weights, which "
        "reaches back over about this share of the run.",
        within=(0, 1),
    )
    clip_norm: float = setting(
        0.0,
        "If above 0, gradients whose global norm is larger are scaled down to this norm.",
        within=(0, math.inf),
    )
    accumulation_steps: int = setting(
        1,
        "The number of parts in which each batch goes through the network. Their gradients are "
        "averaged, so more parts need less memory. BatchNorm sees one part at a time.",
        within=(1, math.inf),
    )
    layer_decay: float = setting(
        1.0,
        "The factor for layer-wise learning rates. Each stage of a backbone learns at this "
        "multiple of the rate of the stage after it. The fusion and the heads learn at the full "
        "rate.",
        within=(0.01, 1),
    )


@dataclasses.dataclass(frozen=True)
class ValidationConfig:
    select_by: str = setting(
        "qwk",
        "How the kept epoch is chosen. `qwk` takes the best quadratic kappa on all validation "
        "images. `site_qwk` and `site_auc` take the best mean over the sites, of kappa or of the "
        "AUC for referable disease. `last` takes the last epoch.",
        choices=tuple(SELECTION_COLUMNS),
    )
    patience: int = setting(
        0,
        "If above 0, training stops early once this many epochs have passed since the best one.",
        within=(0, math.inf),
    )
