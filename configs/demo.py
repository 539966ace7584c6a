"""The same code with narrow backbones, on generated images. Its metrics are synthetic.

make demo
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.epochs = 8
    config.learning_rate = 2e-3
    config.data.train = ("synthetic", "synthetic_other_site")
    config.data.validation = ("synthetic",)
    config.data.test = ("synthetic_other_site",)
    config.data.split = "patient"
    config.preprocessing.sizes = (64, 80)
    config.model.backbones = ("narrow", "narrow")
    config.model.weights = ("random",)
    return config
