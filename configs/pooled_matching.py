"""Histograms are matched to the whole training set's, not to one photograph's.

python launch.py --config=configs/pooled_matching.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.preprocessing.histogram = "pooled"
    return config
