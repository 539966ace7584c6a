"""Each backbone as timm or transformers has it. This module needs neither JAX nor drjax."""

import timm
import torch
from torch import nn

SOURCES = {
    "b0": "efficientnet_b0.ra_in1k",
    "b3": "efficientnet_b3.ra2_in1k",
    **{f"tf_b{number}": f"tf_efficientnet_b{number}.ns_jft_in1k" for number in range(5)},
    "v2_b0": "tf_efficientnetv2_b0.in1k",
    "v2_s": "tf_efficientnetv2_s.in21k_ft_in1k",
    "dinov2_small": "facebook/dinov2-small",
    "dinov2_base": "facebook/dinov2-base",
}
_DINOV2_WIDTHS = {"dinov2_small": 384, "dinov2_base": 768}


class Backbone(nn.Module):
    """From uint8 images with channels last to pooled features."""

    def __init__(self, name: str, pretrained: bool = False) -> None:
        super().__init__()
        self.is_transformer = name in _DINOV2_WIDTHS
        if self.is_transformer:
            import transformers  # slow to import, and most backbones need none

            width = _DINOV2_WIDTHS[name]
            config = transformers.Dinov2Config(
                hidden_size=width, num_attention_heads=width // 64, image_size=518, patch_size=14
            )
            model = transformers.Dinov2Model
            self.network = model.from_pretrained(SOURCES[name]) if pretrained else model(config)
            self.width = 2 * width
            scale = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
        else:
            self.network = timm.create_model(SOURCES[name], pretrained=pretrained, num_classes=0)
            self.width = self.network.num_features
            scale = self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"]
        self.register_buffer("scale", 255 * torch.tensor(scale).view(2, 3, 1, 1))

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        images = (views.permute(0, 3, 1, 2) - self.scale[0]) / self.scale[1]
        if not self.is_transformer:
            return self.network(images)
        tokens = self.network(images).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)

    def stage_means(self, views: torch.Tensor) -> list[torch.Tensor]:
        """Each stage's map, averaged over its cells. The last is the pooled features."""
        means = []

        def note(module: nn.Module, inputs: tuple, output: torch.Tensor | tuple) -> None:
            x = output[0] if isinstance(output, tuple) else output
            means.append(x[:, 1:].mean(1) if self.is_transformer else x.mean((2, 3)))

        net = self.network
        stages = (
            [net.embeddings, *net.encoder.layer] if self.is_transformer else [net.bn1, *net.blocks]
        )
        hooks = [stage.register_forward_hook(note) for stage in stages]
        features = self(views)
        for hook in hooks:
            hook.remove()
        return [*means, features]
