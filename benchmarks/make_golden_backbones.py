"""Writes tests/golden/backbones/ from timm and transformers, in float64. It needs no JAX.

python benchmarks/make_golden_backbones.py [NAME...]
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from peer_backbones import SOURCES, Backbone

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import golden_inputs

SEEDED = ("tf_b2", "tf_b4")  # checked with seeded weights, not their own
TRAINED = ("v2_b0", "dinov2_small")  # one for each kind of layer that has a gradient to check


def values(name: str) -> dict[str, np.ndarray]:
    model, found = Backbone(name, pretrained=name not in SEEDED), {}
    if name in SEEDED:
        state = model.network.state_dict()
        shapes = {key: list(tensor.shape) for key, tensor in state.items() if tensor.ndim}
        seeded = golden_inputs.seeded_tensors(shapes)
        model.network.load_state_dict(state | {k: torch.tensor(v) for k, v in seeded.items()})
        found["shapes"] = np.bytes_(json.dumps(shapes))
    model, views = model.double(), torch.tensor(golden_inputs.small_views())
    with torch.no_grad():
        for number, means in enumerate(model.eval().stage_means(views)):
            found[f"stage{number}"] = means.float().numpy()
    if name in TRAINED:
        features = model.train()(views)
        (features * torch.tensor(golden_inputs.cotangent(features.shape))).sum().backward()
        found["training_features"] = features.detach().float().numpy()
        # Every weight's gradient passes through all the layers above it, and the first through all.
        grads = [weight.grad for weight in model.parameters() if weight.grad is not None]
        found["gradient_norms"] = np.sort([grad.norm().item() for grad in grads])
        first = next(grad for grad in grads if grad.ndim == 4)
        found["first_gradient"] = first[:8].permute(2, 3, 1, 0).float().numpy()
    return found


if __name__ == "__main__":
    folder = golden_inputs.GOLDEN / "backbones"
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:] or SOURCES:
        np.savez_compressed(folder / f"{name}.npz", **values(name))
