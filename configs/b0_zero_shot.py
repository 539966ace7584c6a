"""B0 ordinal on APTOS alone, so that Messidor-2 is a new site. docs/calibrating.md recalibrates it.

python launch.py --config=configs/b0_zero_shot.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.backbones = ("b0",)
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.preprocessing.views = ("graham",)
    config.preprocessing.sizes = (224,)
    config.data.train = ("aptos2019",)
    return config
