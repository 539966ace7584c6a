"""The paper's model in PyTorch and timm: the benchmarks' peer, and the golden values' source."""

import timm
import torch
from torch import nn

MEAN = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1) * 255
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1) * 255


class Grader(nn.Module):
    def __init__(self, pretrained: bool = False, dropout: float = 0.3) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            timm.create_model(name, pretrained=pretrained, num_classes=0)
            for name in ("efficientnet_b0.ra_in1k", "efficientnet_b3.ra2_in1k")
        )
        self.w1 = nn.Linear(1280 + 1536, 256, bias=False)
        self.w2 = nn.Linear(256, 1280, bias=False)
        self.hidden = nn.Linear(1280, 128)
        self.dropout = nn.Dropout(dropout)
        self.out = nn.Linear(128, 4)
        self.register_buffer("mean", MEAN)
        self.register_buffer("deviation", DEVIATION)

    def features(self, *views: torch.Tensor) -> list[torch.Tensor]:
        """Views are uint8 and `batch height width 3`, which permutes to channels-last."""
        return [
            branch((view.permute(0, 3, 1, 2) - self.mean) / self.deviation)
            for branch, view in zip(self.branches, views, strict=True)
        ]

    def forward(self, *views: torch.Tensor) -> torch.Tensor:
        f0, f3 = self.features(*views)
        g = self.w2(self.w1(torch.cat([f0, f3], dim=1)).relu()).sigmoid()
        fused = f0 * g + f3[:, :1280] * (1 - g)
        return self.out(self.dropout(self.hidden(fused).relu()))


def ordinal_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    targets = labels[:, None] > torch.arange(4, device=labels.device)
    return nn.functional.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype))
