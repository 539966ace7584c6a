"""The networks that turn a view into feature maps, a file for each family."""

from drjax.model.backbones import efficientnet, efficientnet_v2, vit

BACKBONES = efficientnet.BACKBONES | efficientnet_v2.BACKBONES | vit.BACKBONES
