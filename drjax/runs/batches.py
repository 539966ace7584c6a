"""A run's training batches, drawn and labelled as its config says."""

from collections.abc import Callable, Generator
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from drjax.data.cameras import camera_offsets, frame_shape
from drjax.data.config import DataConfig
from drjax.data.images import Images
from drjax.data.loader import Batch, training_batches
from drjax.data.sampling import draw_weights
from drjax.errors import UserError
from drjax.fundus.augment import augment
from drjax.fundus.pipeline import Preprocessing
from drjax.runs.config import augmentation_of
from drjax.runs.data import main_labels

# Their first two logits are of grade > 0 and grade > 1.
_OFFSET_HEADS = ("ordinal", "coral", "corn", "linear")


def batches_of(
    config: ConfigDict, training: Images, preprocessing: Preprocessing, seed: int, workers: int
) -> Callable[[int, int], Generator[Batch, None, None]]:
    """Returns a function that yields this host's batches from one step up to another."""
    data, labels = DataConfig(**config.data.to_dict()), main_labels(config, training)
    augmentation = augmentation_of(config)
    augment(training.crops[0], augmentation, np.random.default_rng(0))  # a broken one fails now
    weights = draw_weights(config.sampling, labels, training.examples, data)
    extras: dict[str, Any] = {}
    if config.tasks.names:
        extras["task_labels"] = {task: training.task_labels(task) for task in config.tasks.names}
    if data.camera_offsets:
        if config.model.head not in _OFFSET_HEADS:
            raise UserError(
                f"`config.data.camera_offsets` needs one of the heads {', '.join(_OFFSET_HEADS)}, "
                f"and the head is {config.model.head}."
            )
        frames = zip(training.examples, training.crops.measured(frame_shape), strict=True)
        cameras = [(example.site_name, *frame.tolist()) for example, frame in frames]
        conditional = config.model.head == "corn"
        extras["logit_offsets"] = camera_offsets(cameras, labels, weights, conditional)

    return lambda start_step, end_step: training_batches(
        training.crops,
        labels,
        preprocessing,
        augmentation,
        batch_size=config.batch_size,
        seed=seed,
        sampling=config.sampling,
        weights=weights,
        extras=extras,
        start_step=start_step,
        end_step=end_step,
        host=jax.process_index(),
        hosts=jax.process_count(),
        workers=workers,
    )
