"""The paper's ablation: no gate, and the Graham view for both branches.

python launch.py --config=configs/concat_one_view.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.fusion = "concat"
    config.preprocessing.views = ("graham", "graham")
    return config
