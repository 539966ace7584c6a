"""Writes tests/golden/*.npz from timm and coral-pytorch, so that the tests need no PyTorch.

python benchmarks/make_golden.py
"""

import sys
from pathlib import Path

import jax
import numpy as np
import peer
import torch
from coral_pytorch import dataset, losses

from drjax.model.backbones import BACKBONES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import golden_inputs


def grader_values() -> dict[str, np.ndarray]:
    """In float64, so that a difference is ours."""
    model = peer.Grader(pretrained=True, dropout=0.0).double()
    top = golden_inputs.top_params()
    for name, kernel in top["fusion"].items():
        getattr(model, name).weight.data = torch.tensor(kernel.T).double()
    for name, layer in top["head"].items():
        getattr(model, name).weight.data = torch.tensor(layer["kernel"].T).double()
        getattr(model, name).bias.data = torch.tensor(layer["bias"]).double()

    views = [torch.tensor(view) for view in golden_inputs.views()]
    with torch.no_grad():
        (f0, f3), logits = model.eval().features(*views), model(*views)
    loss = peer.ordinal_loss(model.train()(*views), torch.tensor(golden_inputs.LABELS))
    loss.backward()

    grads = {
        "fusion": {name: getattr(model, name).weight.grad.T for name in top["fusion"]},
        "head": {
            name: {"kernel": layer.weight.grad.T, "bias": layer.bias.grad}
            for name, layer in (("hidden", model.hidden), ("out", model.out))
        },
    }
    statistics = {}
    for index, (name, branch) in enumerate(zip(("b0", "b3"), model.branches, strict=True)):
        network = branch.network
        tensors = network.state_dict() | {key: p.grad for key, p in network.named_parameters()}
        ported = BACKBONES[name].load({key: tensor.numpy() for key, tensor in tensors.items()})
        grads[f"branch{index}"] = ported["params"]
        statistics[f"branch{index}"] = ported["batch_stats"]
    return {
        "f0": f0.float().numpy(),
        "f3": f3.float().numpy(),
        "logits": logits.numpy(),
        "loss": loss.detach().numpy(),
        "gradients": golden_inputs.sketch(map(np.asarray, jax.tree.leaves(grads))),
        "statistics": golden_inputs.sketch(jax.tree.leaves(statistics)),
    }


def rank_loss_values() -> dict[str, np.ndarray]:
    logits, labels = map(torch.tensor, golden_inputs.rank_cases())
    levels = dataset.levels_from_labelbatch(labels, num_classes=5)
    return {
        "coral": losses.coral_loss(logits, levels).numpy(),
        "corn": losses.corn_loss(logits, labels, num_classes=5).numpy(),
        "corn_grades": dataset.corn_label_from_logits(logits).numpy(),
    }


if __name__ == "__main__":
    np.savez_compressed(golden_inputs.GOLDEN / "grader.npz", **grader_values())
    np.savez_compressed(golden_inputs.GOLDEN / "rank_losses.npz", **rank_loss_values())
