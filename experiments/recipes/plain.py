"""The first recipe tried: a plain colour crop, turned and recoloured, with AdamW and one cycle.

python launch.py --config=experiments/recipes/plain.py --seed=42
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.validation = ("aptos2019", "messidor2")
    config.data.test = ("messidor2", "idrid")
    config.data.split = "patient"
    config.data.quality_check = True
    config.runtime.score_test = False
    config.runtime.steadiness_images = 100

    config.model.backbones = ("b0",)
    config.model.fusion = "concat"
    config.model.head = "corn"
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (320,)
    config.preprocessing.histogram = "none"

    config.epochs = 4
    config.sampling = "shuffled"
    config.learning_rate = 5e-4
    config.optimizer.schedule = "cosine"
    config.optimizer.warmup = 0.15
    config.optimizer.weight_decay = 0.05

    config.augmentation.rotation = 180.0
    config.augmentation.zoom_range = (0.9, 1.15)
    config.augmentation.brightness_contrast_p = 0.0
    config.augmentation.gamma_p = 1.0
    config.augmentation.gamma_range = (0.75, 1.3)
    config.augmentation.colour_p = 1.0
    return config
