"""The paper's ablation: B0 alone on the Graham view, with the ordinal head.

python launch.py --config=configs/b0_ordinal.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.backbones = ("b0",)
    config.model.fusion = "concat"  # of one branch: its features as they are
    config.preprocessing.views = ("graham",)
    config.preprocessing.sizes = (224,)
    return config
