"""No histogram matching.

python launch.py --config=configs/no_matching.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.preprocessing.histogram = "none"
    return config
