"""Writes PyTorch's own ONNX export of a backbone under an ordinal head.

python benchmarks/peer_export.py BACKBONE SIDE FILE.onnx
"""

import sys

import torch
from peer_backbones import Backbone
from torch import nn


def export(name: str, side: str, path: str) -> None:
    backbone = Backbone(name, pretrained=True)  # random weights could fade into slow denormals
    head = nn.Linear(backbone.width, 128), nn.ReLU(), nn.Linear(128, 4), nn.Sigmoid()
    torch.onnx.export(
        nn.Sequential(backbone, *head).eval(),
        (torch.zeros(2, int(side), int(side), 3, dtype=torch.uint8),),
        path,
        input_names=["view0"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
    )


if __name__ == "__main__":
    export(*sys.argv[1:])
