"""The shipped model, trained on four sites. docs/screening.md gives the reasons.

python launch.py --config=configs/screening.py --seed=42
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.train = ("aptos2019", "messidor2", "deepdrid", "odir")
    config.data.validation = (*config.data.train, "idrid")  # IDRiD is never trained on
    config.data.test = ("messidor2", "deepdrid")
    config.data.split = "fixed"

    config.sampling = "sites"
    config.data.site_shares = ("aptos2019=0.18", "messidor2=0.22", "deepdrid=0.2", "odir=0.4")
    config.data.grade_power = 0.6
    config.data.camera_offsets = True

    config.model.backbones = ("v2_b0",)
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.model.pooling = "mean_max"
    config.model.head = "corn"
    config.model.flips = 2
    config.tasks.names = ("oedema",)
    config.tasks.weights = (0.3,)
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (448,)
    config.preprocessing.histogram = "none"

    config.epochs = 15  # a little over 160,000 images
    config.batch_size = 32
    config.learning_rate = 1e-3
    config.optimizer.schedule = "cosine"
    config.optimizer.warmup = 0.1
    config.optimizer.weight_decay = 0.05
    config.optimizer.clip_norm = 2.0
    config.validation.select_by = "site_auc"

    augmentation = config.augmentation
    augmentation.rotation = 180.0
    augmentation.zoom_range = (0.95, 1.12)
    augmentation.cut_p = 0.5
    augmentation.cut_sides_p = 0.3
    augmentation.brightness_contrast_p = 0.0
    augmentation.gamma_p = 0.8
    augmentation.gamma_range = (0.8, 1.25)
    augmentation.colour_p = 1.0
    augmentation.exposure = 0.2
    augmentation.tint = 0.12
    augmentation.saturation = 0.25
    augmentation.shading = 0.2
    augmentation.dirt_p = 0.4
    augmentation.poor_p = 0.3
    augmentation.no_blue_p = 0.02
    augmentation.sharpness_p = 0.4
    augmentation.noise_p = 0.3
    augmentation.jpeg_p = 0.2

    config.calibration.fit = True
    config.calibration.by_site = True
    config.calibration.sensitivity = 0.8  # the screening benchmark's, at the hardest site
    return config
