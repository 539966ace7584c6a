"""The grade and macular oedema, from one EfficientNetV2-B0. docs/fine_tuning.md explains it.

python launch.py --config=configs/two_tasks.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.validation = ("aptos2019", "messidor2")
    config.data.test = ("messidor2", "idrid")
    config.data.split = "patient"
    config.tasks.names = ("oedema",)  # APTOS has no such label, and teaches the grade alone
    config.tasks.weights = (0.5,)

    config.model.backbones = ("v2_b0",)
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.model.head = "corn"
    config.model.drop_path = 0.1
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (320,)
    config.preprocessing.histogram = "none"
    config.augmentation.rotation = 180.0

    config.epochs = 8
    config.sampling = "even_sets"
    config.learning_rate = 8e-4
    config.optimizer.schedule = "cosine"
    config.optimizer.warmup = 0.1
    config.optimizer.weight_decay = 0.05
    config.optimizer.clip_norm = 2.0
    config.validation.select_by = "site_auc"
    return config
