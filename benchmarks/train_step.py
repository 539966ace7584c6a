"""The paper's training step at batch 16, beside PyTorch and timm."""

import json
from collections.abc import Mapping, Sequence

from harness import FORMS, PEER_PYTHON, UNCACHED, against_best_peer, contestant, interleave
from workload import PAPER, Job


def measure(
    job: Job = PAPER,
    layout: str = "auto",
    forms: Sequence[str] = FORMS,
    rounds: int = 5,
    variables: Mapping[str, str] = UNCACHED,
) -> dict:
    with (
        contestant("ours:training", job, layout, **variables) as ours,
        contestant("theirs:training", job, forms, python=PEER_PYTHON) as theirs,
    ):
        # PyTorch's heap takes several steps to stop growing.
        return against_best_peer(interleave(ours, theirs, rounds=rounds, warm_up=3))


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
