"""The config of the stopped run."""

from drjax import base_config


def get_config():
    config = base_config()
    for split in ("train", "validation", "test"):
        config.data[split] = ("clinic/labels.csv",)
    config.data.split = "patient"
    config.model.backbones = ("tiny",)
    config.model.fusion = "concat"
    config.model.weights = ("random",)
    config.preprocessing.views = ("plain",)
    config.preprocessing.sizes = (64,)
    config.optimizer.schedule = "cosine"
    config.optimizer.weight_decay = 0.05
    config.optimizer.average = 0.5
    config.sampling = "tempered"
    config.epochs = 2
    config.batch_size = 4
    config.learning_rate = 3e-3
    config.replicates = 100
    return config
