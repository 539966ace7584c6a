"""The shipped model: one B0 on the plain colour crop. docs/screening.md gives the reasons.

python launch.py --config=configs/screening.py --seed=42
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.validation = ("aptos2019", "messidor2")
    config.data.test = ("messidor2", "idrid")
    config.data.split = "patient"
    config.data.quality_check = True

    config.model.backbones = ("b0",)
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.model.head = "corn"
    config.model.flips = 4
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (448,)
    config.preprocessing.histogram = "none"

    config.epochs = 10
    config.sampling = "even_sets"
    config.learning_rate = 8e-4
    config.optimizer.schedule = "cosine"
    config.optimizer.warmup = 0.15
    config.optimizer.weight_decay = 0.05
    config.optimizer.average = 0.1

    config.augmentation.rotation = 180.0
    config.augmentation.zoom_range = (0.9, 1.15)
    config.augmentation.brightness_contrast_p = 0.0
    config.augmentation.gamma_p = 1.0
    config.augmentation.gamma_range = (0.75, 1.3)
    config.augmentation.colour_p = 1.0
    config.augmentation.saturation = 0.3
    config.augmentation.shading = 0.3
    config.augmentation.cut_p = 0.5
    config.augmentation.sharpness_p = 0.5
    config.augmentation.noise_p = 0.5
    config.augmentation.jpeg_p = 0.3

    config.calibration.fit = True
    config.calibration.sensitivity = 0.9
    return config
