"""A CORAL head: one score and four falling biases, so the ranks are always in order.

python launch.py --config=configs/coral.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.head = "coral"
    return config
