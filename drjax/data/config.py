"""The config's `data` section: which photographs a run uses, and for what."""

import dataclasses
import math

from drjax.settings import setting

SPLIT_METHODS = ("paper", "patient", "fixed")


@dataclasses.dataclass(frozen=True)
class DataConfig:
    train: tuple[str, ...] = setting(
        ("aptos2019", "messidor2"),
        "The sets to train on. Each is [a known public set, a label table, or a folder with one "
        "subfolder for each grade](data.md).",
    )
    validation: tuple[str, ...] = setting(
        ("aptos2019",),
        "The sets that choose the best epoch and the calibration. A set that is named only here "
        "is never trained on.",
    )
    test: tuple[str, ...] = setting(
        ("messidor2",), "The sets that are scored once, at the end of the run. This may be empty."
    )
    validation_share: float = setting(
        0.2,
        "The share of a set that is held out for validation, if the set has another role too.",
        within=(0, 1),
    )
    test_share: float = setting(
        0.3,
        "The share of a set that is held out for the test, if the set has another role too.",
        within=(0, 1),
    )
    split: str = setting(
        "paper",
        "How the public sets are [split](splits.md): by image as in the `paper`, by `patient`, or "
        "with the `fixed` list of held-out patients that comes with drjax. Your own sets are "
        "always split by patient.",
        choices=SPLIT_METHODS,
    )
    split_seed: int = setting(
        42,
        "The seed of the split. The run's own seed never changes the split.",
        within=(0, 2**32 - 1),
    )
    split_file: str = setting(
        "",
        "A table with the columns `dataset`, `image` and `split`, such as an earlier run's "
        "`splits.csv`. The images that it lists keep those splits.",
    )
    folds: int = setting(
        0,
        "If 2 or more, the patients of the training sets are dealt into this many folds, and "
        "one fold is the test.",
        within=(0, 100),
    )
    fold: int = setting(
        0, "The fold that is the test, counted from 0.", within=(0, 99), needs="data.folds"
    )
    held_out_site: str = setting(
        "",
        "The name of a site whose images are all used for the test, and never for training or "
        "validation.",
    )
    site_shares: tuple[str, ...] = setting(
        (),
        "Each site's share of the training draws, as in `aptos2019=0.4,messidor2=0.6`. If this is "
        "empty, the sites get equal shares.",
        needs="sampling=sites",
    )
    grade_power: float = setting(
        1.0,
        "Within a site, each grade is drawn in proportion to its number of images raised to this "
        "power. At 1 every image is equally likely, and at 0 every grade is.",
        needs="sampling=sites",
        within=(0, 1),
    )
    camera_offsets: bool = setting(
        False,
        "If true, training adds each camera's base rates of disease to the first two logits, so "
        "that the network gains nothing by recognising the camera.",
    )
    quality_check: bool = setting(
        False,
        "If true, the [ungradable photographs](gradability.md) of public and generated sets are "
        "not trained on, and count as refused in the results. Your own sets are always checked.",
    )
    keep_refused: bool = setting(
        False,
        "If true, the photographs that the quality check refuses are trained on and scored like "
        "any other. Use it to train a model that judges quality.",
    )
    generated_images: int = setting(
        600, "The number of images in each synthetic set.", within=(20, math.inf)
    )

    @property
    def overruled(self) -> bool:
        """Whether another key than `split` says which images are the test."""
        return bool(self.folds or self.held_out_site or self.split_file)
