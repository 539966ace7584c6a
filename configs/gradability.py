"""The gradability model, which says whether a photograph is too poor to clear, and why.

python experiments/gradability/make_set.py --pictures=FOLDER
python launch.py --config=configs/gradability.py --seed=42
python experiments/gradability/ship.py runs/gradability/seed42
"""

from ml_collections import ConfigDict

from drjax import base_config

CAUSES = (
    *("not_fundus", "hazy", "too_dark", "overexposed", "blurred"),
    *("shadowed", "glare", "cut_short", "not_colour"),
)


def get_config() -> ConfigDict:
    config = base_config()
    config.data.train = config.data.validation = ("gradability/labels.csv",)
    config.data.test = ()
    config.data.split = "patient"
    config.data.keep_refused = True

    config.model.backbones = ("b0_early",)
    config.model.fusion = "concat"
    config.model.pooling = "mean_max"
    config.model.head = "binary"  # its "referable" means too poor to clear
    config.tasks.names = CAUSES
    config.tasks.weights = (0.5,) * len(CAUSES)
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (224,)
    config.preprocessing.histogram = "none"

    config.epochs = 3
    config.batch_size = 32
    config.sampling = "shuffled"
    config.learning_rate = 2e-3
    config.optimizer.schedule = "cosine"
    config.optimizer.warmup = 0.05
    config.optimizer.weight_decay = 0.02
    config.validation.select_by = "last"

    # Anything stronger would change the quality that is being learned.
    config.augmentation.brightness_contrast_p = 0.0
    config.augmentation.gamma_p = 0.0
    config.augmentation.colour_p = 1.0
    config.augmentation.exposure = 0.08
    config.augmentation.tint = 0.1
    config.augmentation.saturation = 0.15
    return config
