"""The smallest config that still takes every path. It is a config file too."""

from drjax import base_config


def shrink(config):
    branches = len(config.model.backbones)
    generated = {"aptos2019": "synthetic", "messidor2": "synthetic_other_site"}
    for split in ("train", "validation", "test"):
        config.data[split] = tuple(generated[name] for name in config.data[split])
    config.data.generated_images = 50
    config.model.backbones = ("tiny",) * branches
    config.model.weights = ("random",)
    config.preprocessing.sizes = (32, 40)[:branches]
    config.epochs = 2
    config.batch_size = 8
    config.learning_rate = 3e-3
    config.replicates = 200
    return config


def get_config():
    return shrink(base_config())
