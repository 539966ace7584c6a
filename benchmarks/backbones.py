"""Each backbone's training step beside timm's or transformers', which it must be within 1.25× of.

python benchmarks/backbones.py [NAME...] [--output=results/backbones.json]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import train_step
from harness import FORMS, machine
from workload import Job

from drjax.files import read_json, write_json

FAMILIES = ("tf_b0", "v2_b0", "v2_s", "dinov2_small")
TARGET = 1.25


def measure(name: str, size: int, batch: int, forms: Sequence[str]) -> dict:
    job = Job((name,), (size,), batch)
    row = train_step.measure(job, forms=forms, rounds=3, variables={})  # compiled code is kept
    return {"met": row["ratio"] <= TARGET, "size": size, "batch": batch, **row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FAMILIES, help="these replace their rows")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--compiled", action="store_true", help="time torch.compile too")
    parser.add_argument("--output", type=Path, default=Path("results/backbones.json"))
    flags = parser.parse_args()
    results = read_json(flags.output) if flags.output.exists() else {}
    results |= machine() | {"target": TARGET}
    for name in flags.names:
        row = measure(name, flags.size, flags.batch, FORMS if flags.compiled else FORMS[:1])
        print(f"{name}: {row['ratio']}× ({row['drjax_s']} s; {row['torch_tuned_s']} s)", flush=True)
        results[name] = row
        write_json(flags.output, results)


if __name__ == "__main__":
    main()
