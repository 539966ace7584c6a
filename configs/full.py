"""The paper's system: B0 on the Graham view and B3 on the CLAHE view, a gate, an ordinal head.

python launch.py --config=configs/full.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    return base_config()
