"""One dense layer on the features of a frozen DINOv2. docs/fine_tuning.md explains it.

python launch.py --config=configs/linear_probe.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.validation = ("aptos2019", "messidor2")
    config.data.test = ("messidor2", "idrid")
    config.data.split = "patient"

    config.model.backbones = ("dinov2_small",)
    config.model.frozen = True
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.model.head = "linear"
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (224,)  # 16 patches of 14 pixels
    config.preprocessing.histogram = "none"

    config.epochs = 5
    config.sampling = "tempered"
    config.learning_rate = 3e-3
    config.optimizer.schedule = "cosine"
    config.validation.select_by = "site_auc"
    return config
