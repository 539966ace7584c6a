"""The paper's ablation: the gate, with the Graham view for both branches.

python launch.py --config=configs/gate_one_view.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.preprocessing.views = ("graham", "graham")
    return config
