"""No Messidor-2 in training. All of it is the test, which makes it an external set.

python launch.py --config=configs/zero_shot.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.train = ("aptos2019",)
    return config
