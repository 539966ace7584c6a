"""The gate mixes a learned projection of each branch, so none of B3's features is cut off.

python launch.py --config=configs/projection.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.fusion = "projected_gate"
    return config
