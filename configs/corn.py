"""A CORN head: each rank is conditional on the one before, so they are always in order.

python launch.py --config=configs/corn.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.head = "corn"
    return config
