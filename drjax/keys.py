"""Every config key, whose defaults are the paper's, and when a key does nothing.

To add a key, add a `setting` to its section, and run `python docs/generate.py`.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from drjax.data.config import DataConfig
from drjax.data.examples import SPLITS, TEST, TRAIN, VALIDATION
from drjax.data.sampling import SAMPLINGS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.data.split_tables import FIXED_SETS
from drjax.fundus.augment import Augmentation
from drjax.fundus.views import VIEWS
from drjax.model.architecture import FLIP_COUNTS, LAYOUTS, POOLINGS, PRECISIONS
from drjax.settings import keys_of, setting
from drjax.training.config import OptimizerConfig, ValidationConfig


@dataclasses.dataclass(frozen=True)
class PreprocessingConfig:
    views: tuple[str, ...] = setting(
        ("graham", "clahe"),
        "The view of the photograph that each backbone sees: `graham` (Ben Graham's "
        "normalisation), `clahe` (local contrast equalisation) or `plain`.",
        choices=VIEWS,
    )
    sizes: tuple[int, ...] = setting(
        (224, 300), "The width and height of each backbone's view, in pixels.", within=(16, 2048)
    )
    histogram: str = setting(
        "first",
        "What each crop's colour histogram is matched to: the `first` training image, or all "
        "training images `pooled`. With `none` it is left as it is.",
        choices=("first", "pooled", "none"),
    )


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    backbones: tuple[str, ...] = setting(
        ("b0", "b3"),
        "The networks that extract features, one for each view. Each is [a built-in backbone or "
        "your own](extending.md).",
    )
    fusion: str = setting(
        "gate",
        "How the backbones' features are joined: `gate` or `projected_gate` for two backbones, "
        "`concat` for any number, or [your own fusion](extending.md).",
    )
    head: str = setting(
        "ordinal",
        "What turns the features into a grade: `ordinal`, `coral`, `corn`, `softmax`, `linear`, "
        "or [your own head](extending.md). With `binary`, the model says only whether an eye is "
        "referable.",
    )
    weights: tuple[str, ...] = setting(
        ("imagenet",),
        "The weights that training starts from. Give `imagenet` for each backbone's own "
        "pretrained weights, `random`, one safetensors file for each backbone, a saved model's "
        "folder, or `shipped` for the model that ships with drjax.",
    )
    flips: int = setting(
        1,
        "The number of flips for test-time augmentation. With 2, each backbone's features are "
        "averaged over the view and its mirror image. With 4, both are also turned upside down. "
        "The validation after each epoch uses no flips.",
        choices=FLIP_COUNTS,
    )
    pooling: str = setting(
        "mean",
        "How a backbone's last feature map becomes a vector: by its `mean`, or by its mean and "
        "its maximum side by side (`mean_max`).",
        choices=POOLINGS,
    )
    new_head: bool = setting(
        False,
        "If true, only the backbones are taken from the saved model that `model.weights` names. "
        "The fusion and the heads are new, and the preprocessing is this config's.",
    )
    frozen: bool = setting(
        False, "If true, the backbones are not trained, and no gradient is computed through them."
    )
    frozen_stages: int = setting(
        0,
        "The number of stages at the start of each backbone that are not trained. The stem counts "
        "as the first stage.",
        within=(0, math.inf),
    )
    drop_path: float = setting(
        0.0,
        "The rate of stochastic depth, which is the probability that training skips a backbone's "
        "last residual block for an image. For the earlier blocks it rises from 0 at the first.",
        within=(0, 0.9),
    )


@dataclasses.dataclass(frozen=True)
class TasksConfig:
    names: tuple[str, ...] = setting(
        (),
        "The names of [further tasks](extending.md#add-a-task) to learn beside the grade, such as "
        "`oedema`. An image may lack a label for any of them.",
    )
    columns: tuple[str, ...] = setting(
        (),
        "The header of each task's column in your label tables. If this is empty, each column is "
        "found by its task's name.",
        needs="tasks.names",
    )
    heads: tuple[str, ...] = setting(
        (), "The head of each task. If this is empty, every head is `binary`.", needs="tasks.names"
    )
    weights: tuple[float, ...] = setting(
        (),
        "The weight of each task's loss, where the grade's loss has the weight 1. If this is "
        "empty, every weight is 1.",
        within=(1e-6, 1e6),
        needs="tasks.names",
    )


@dataclasses.dataclass(frozen=True)
class CalibrationConfig:
    fit: bool = setting(
        False,
        "If true, the kept epoch is [calibrated](calibrating.md) on the validation images before "
        "anything is scored. Images that leak from training are left out.",
    )
    sensitivity: float = setting(
        0.0,
        "If above 0, the referral threshold is lowered from one half until the validation images "
        "prove this sensitivity.",
        within=(0, 0.999),
        needs="calibration.fit",
    )
    confidence: float = setting(
        0.95,
        "The confidence with which the validation images must prove that sensitivity.",
        within=(0.5, 0.999),
        needs="calibration.sensitivity",
    )
    by_site: bool = setting(
        False,
        "If true, every validation site has the same weight, however large it is. Four cutpoints "
        "on the expected grade are fitted to the mean of the sites' kappas, and "
        "`calibration.sensitivity` must hold at the hardest site.",
        needs="calibration.fit",
    )


@dataclasses.dataclass(frozen=True)
class RuntimeConfig:
    """These keys are no part of a run's identity, so they may change when it resumes."""

    layout: str = setting(
        "auto",
        "Which implementation of the layers runs: `tuned`, which is [faster on a "
        "CPU](performance.md), or XLA's `stock` one. `auto` takes `tuned` on a CPU and `stock` "
        "elsewhere.",
        choices=LAYOUTS,
    )
    workers: int = setting(
        0,
        "The number of threads that load images. With 0, drjax takes all cores but one when it "
        "trains on a GPU, and one thread for every eight cores when it trains on a CPU.",
        within=(0, math.inf),
    )
    checkpoint_seconds: float = setting(
        300.0,
        "The number of seconds between checkpoints. A checkpoint is also saved at the end of "
        "every epoch.",
        within=(0, 600),
    )
    profile_steps: int = setting(
        0,
        "The number of steps to record for TensorBoard's profiler, after the first five. Viewing "
        "them needs the package `xprof`.",
        within=(0, math.inf),
    )
    score_test: bool = setting(
        True,
        "If false, the test sets are held out but not scored, which keeps them unseen while you "
        "compare recipes. To score the finished model, run it again with this key set to true.",
    )
    steadiness_images: int = setting(
        0,
        "If above 0, the [robustness check](reference/formats.md#robustness-check) runs on this "
        "many images of each validation set.",
        within=(0, math.inf),
    )


@dataclasses.dataclass(frozen=True)
class Config:
    epochs: int = setting(
        10,
        "The number of epochs to train for. An epoch has as many full batches as the training "
        "images fill.",
        within=(1, math.inf),
    )
    batch_size: int = setting(
        16,
        "The number of images in one training step, over all devices and hosts. It must be a "
        "multiple of the number of devices.",
        within=(2, math.inf),  # BatchNorm needs two
    )
    learning_rate: float = setting(
        1e-4,
        "Adam's learning rate. With a warm-up or a schedule, this is its highest value.",
        within=(0, math.inf),
    )
    sampling: str = setting(
        "balanced",
        "How often each training image is [drawn](splits.md): `balanced`, `shuffled`, `tempered`, "
        "`even_sets` or `sites`. The paper's `balanced` draws every grade equally often.",
        choices=SAMPLINGS,
    )
    loss: str = setting(
        "",
        "[Your own loss](fine_tuning.md), as `module:attribute`. It replaces the loss of the main "
        "head.",
    )
    precision: str = setting(
        "float32",
        "The number format of the backbones' feature maps in training: `float32` or `bfloat16`. "
        "The weights, BatchNorm's statistics, the fusion and the heads always use float32.",
        choices=PRECISIONS,
    )
    replicates: int = setting(
        5000,
        "The number of bootstrap replicates behind each confidence interval.",
        within=(1, math.inf),
    )
    optimizer: OptimizerConfig = dataclasses.field(default_factory=OptimizerConfig)
    validation: ValidationConfig = dataclasses.field(default_factory=ValidationConfig)
    data: DataConfig = dataclasses.field(default_factory=DataConfig)
    preprocessing: PreprocessingConfig = dataclasses.field(default_factory=PreprocessingConfig)
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    tasks: TasksConfig = dataclasses.field(default_factory=TasksConfig)
    calibration: CalibrationConfig = dataclasses.field(default_factory=CalibrationConfig)
    runtime: RuntimeConfig = dataclasses.field(default_factory=RuntimeConfig)


KEYS = {key.name: key for key in keys_of(Config)}
# A config that is derived from another may switch a change or a set off, and leave its size.
MAY_IDLE = ("augmentation.", "data.generated_images", "data.validation_share", "data.test_share")


def keys_without_effect(values: Mapping[str, Any]) -> dict[str, str]:
    """The dotted keys that do nothing among these values, each with the reason."""
    reasons = {name: reason for name, key in KEYS.items() if (reason := key.unmet_need(values))}
    if values["model.frozen"]:
        moot = ("model.frozen_stages", "model.drop_path", "optimizer.layer_decay")
        reasons |= dict.fromkeys(moot, "`config.model.frozen` keeps the backbones as they are")
    if values["validation.select_by"] == "last":
        reasons["validation.patience"] = (
            "`config.validation.select_by=last` names no metric to watch"
        )
    roles = {split: set(values[f"data.{split}"] or ()) for split in SPLITS}
    cross_validates = values["data.folds"] or values["data.held_out_site"]
    if cross_validates:  # it then validates on a part of every training set
        roles[VALIDATION] |= roles[TRAIN]
    fixed = values["data.split"] == "fixed" and not (cross_validates or values["data.split_file"])
    for split in (VALIDATION, TEST):
        divided = roles[split] & set().union(*(roles[other] for other in roles.keys() - {split}))
        if not divided:
            reasons[f"data.{split}_share"] = f"no set of `config.data.{split}` has another role too"
        elif fixed and divided <= set(FIXED_SETS[split]):
            reasons[f"data.{split}_share"] = f"`config.data.split=fixed` lists the {split} images"
    if GENERATED_SITES.keys().isdisjoint(set().union(*roles.values())):
        reasons["data.generated_images"] = "the run has no synthetic set"
    return reasons
