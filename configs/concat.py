"""The paper's ablation: both branches' features side by side, with no gate.

python launch.py --config=configs/concat.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.fusion = "concat"
    return config
