"""The config's `data` section: which photographs a run uses, and for what."""

import dataclasses
import math

from drjax.settings import setting

SPLIT_METHODS = ("paper", "patient")


@dataclasses.dataclass(frozen=True)
class DataConfig:
    train: tuple[str, ...] = setting(
        ("aptos2019", "messidor2"),
        "The sets to train on. Each is a [known set, a label table or a folder per grade]"
        "(data.md).",
    )
    validation: tuple[str, ...] = setting(
        ("aptos2019",),
        "The sets that choose the epoch and the calibration. A set that is named only here is "
        "never trained on.",
    )
    test: tuple[str, ...] = setting(
        ("messidor2",), "The sets that are scored once, at the end. There may be none."
    )
    validation_share: float = setting(
        0.2, "The share held out for validation, of a set that is also trained on.", within=(0, 1)
    )
    test_share: float = setting(
        0.3, "The share held out for the test, of a set that is also trained on.", within=(0, 1)
    )
    split: str = setting(
        "paper",
        "How the sets are [split](splits.md): by image as in the paper, or by patient.",
        choices=SPLIT_METHODS,
    )
    split_seed: int = setting(
        42, "The seed of the split. The run's own seed never changes it.", within=(0, 2**32 - 1)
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
        "", "A site that is wholly the test, and is neither trained nor validated on."
    )
    site_shares: tuple[str, ...] = setting(
        (),
        "With `sampling=sites`, each site's share of the draws, as in "
        "`aptos2019=0.4,messidor2=0.6`. If empty, the sites get equal shares.",
        needs="sampling=sites",
    )
    grade_power: float = setting(
        1.0,
        "With `sampling=sites`, a grade's share of its site's draws follows its count to this "
        "power. At 1 every image is as likely, and at 0 every grade is.",
        needs="sampling=sites",
        within=(0, 1),
    )
    camera_offsets: bool = setting(
        False,
        "If true, each camera's base rates are added to the first two logits in training, so that "
        "the network gains nothing by recognising the camera.",
    )
    quality_check: bool = setting(
        False,
        "If true, [ungradable photographs](photographs.md) of public and generated sets are not "
        "trained on, and count as refused in results. Your own sets are always checked.",
    )
    keep_refused: bool = setting(
        False,
        "If true, the photographs that the quality check refuses are trained on and scored like "
        "any other. It is for a model that learns to judge quality.",
    )
    generated_images: int = setting(
        600, "The number of images in each synthetic set.", within=(20, math.inf)
    )
