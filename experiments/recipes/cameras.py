"""The second recipe tried: the first, with all that should steady it on other cameras.

python launch.py --config=experiments/recipes/cameras.py --seed=42
"""

from pathlib import Path

from ml_collections import ConfigDict

from drjax.config import load_config


def get_config() -> ConfigDict:
    config = load_config(Path(__file__).with_name("plain.py"))
    config.sampling = "even_sets"
    config.optimizer.average = 0.1
    config.model.flips = 4

    config.augmentation.cut_p = 0.5
    config.augmentation.saturation = 0.3
    config.augmentation.shading = 0.3
    config.augmentation.sharpness_p = 0.5
    config.augmentation.noise_p = 0.5
    config.augmentation.jpeg_p = 0.3
    return config
