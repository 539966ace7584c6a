"""The grader in PyTorch: the benchmarks' peer, and the golden values' source."""

from collections.abc import Sequence

import torch
from peer_backbones import Backbone
from torch import nn


class Grader(nn.Module):
    """One backbone, or two joined by the paper's gate, under the paper's ordinal head."""

    def __init__(
        self,
        backbones: Sequence[str] = ("b0", "b3"),
        pretrained: bool = False,
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Backbone(name, pretrained) for name in backbones)
        widths = [branch.width for branch in self.branches]
        if len(widths) == 2:
            self.w1 = nn.Linear(sum(widths), 256, bias=False)
            self.w2 = nn.Linear(256, widths[0], bias=False)
        self.hidden = nn.Linear(widths[0], 128)
        self.dropout = nn.Dropout(dropout)
        self.out = nn.Linear(128, 4)

    def features(self, *views: torch.Tensor) -> list[torch.Tensor]:
        return [branch(view) for branch, view in zip(self.branches, views, strict=True)]

    def forward(self, *views: torch.Tensor) -> torch.Tensor:
        fused, *others = self.features(*views)
        for wider in others:
            g = self.w2(self.w1(torch.cat([fused, wider], dim=1)).relu()).sigmoid()
            fused = fused * g + wider[:, : fused.shape[1]] * (1 - g)
        return self.out(self.dropout(self.hidden(fused).relu()))


def ordinal_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    targets = labels[:, None] > torch.arange(4, device=labels.device)
    return nn.functional.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype))
