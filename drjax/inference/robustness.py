"""How far a model's answers move when the same eye is photographed a little differently."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from drjax.data.cache.crops import Crops
from drjax.fundus import transforms
from drjax.fundus.field import Crop
from drjax.inference.outputs import Inferred

# None of these should change a grader's mind. They are fixed, so that models can be compared.
SHOTS: dict[str, Callable[[Crop], Crop]] = {
    "softer": functools.partial(transforms.sharpen, amount=-1, width=0.002),
    "sharper": functools.partial(transforms.sharpen, amount=1, width=0.003),
    "noisier": lambda crop: transforms.add_noise(crop, 0.012, np.random.default_rng(0)),
    "warmer": functools.partial(transforms.recolour, gains=(1.1, 0.95, 0.75)),
    "cooler": functools.partial(transforms.recolour, gains=(0.85, 1.05, 1.3)),
    "darker": functools.partial(transforms.recolour, gains=(0.65,) * 3),
    "brighter": lambda crop: transforms.map_levels(crop, transforms.LEVELS**0.75),
    "cropped": lambda crop: transforms.cut(transforms.turn(crop, 0, 1.05), 0.08),
}


@dataclasses.dataclass(frozen=True)
class _Changed(Sequence[Crop]):
    """Changes each crop as it is read, so that none is held."""

    crops: Crops
    change: Callable[[Crop], Crop]

    def __len__(self) -> int:
        return len(self.crops)

    def __getitem__(self, row: Any) -> Any:
        return self.change(self.crops[row])


def measure_robustness(
    infer: Callable[[Crops | Sequence[Crop]], Inferred], crops: Crops, most: int
) -> dict[str, Any]:
    """Each shot's answers against the originals', on at most `most` crops drawn by a fixed seed."""
    chosen = crops.select(np.sort(np.random.default_rng(0).permutation(len(crops))[:most]))
    original = infer(chosen)
    shots = {name: _moves(original, infer(_Changed(chosen, shot))) for name, shot in SHOTS.items()}
    every = {key: np.concatenate([shot[key] for shot in shots.values()]) for key in shots["softer"]}
    return {
        "images": len(chosen),
        "referred": int(original.referable.sum()),
        "shots": {name: _means(moves) for name, moves in shots.items()},
        "mean": _means(every),
    }


def _moves(original: Inferred, changed: Inferred) -> dict[str, Any]:
    return {
        "grade_changed": original.grade != changed.grade,
        "referral_lost": ~changed.referable[original.referable],
        "referral_gained": changed.referable[~original.referable],
        "risk_moved": abs(changed.p_referable - original.p_referable),
    }


def _means(moves: dict[str, np.ndarray]) -> dict[str, float | None]:
    return {name: float(values.mean()) if len(values) else None for name, values in moves.items()}
