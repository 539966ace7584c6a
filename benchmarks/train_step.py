"""The full model's training step at batch 16, beside PyTorch and timm."""

import json

from harness import PEER_PYTHON, UNCACHED, against_best_peer, contestant, interleave


def measure(precision: str = "float32", layout: str = "auto") -> dict:
    with (
        contestant("ours:training", precision, layout, **UNCACHED) as ours,
        contestant("theirs:training", precision, python=PEER_PYTHON) as theirs,
    ):
        # PyTorch's heap takes several steps to stop growing.
        return against_best_peer(interleave(ours, theirs, rounds=5, warm_up=3))


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
