"""Copies a finished run of configs/gradability.py into the package.

python experiments/gradability/ship.py runs/gradability/seed42
"""

import argparse
import dataclasses
import shutil
from pathlib import Path

from drjax.inference.gradability import GRADABILITY
from drjax.inference.saved_model import ImageSet, read_model, write_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    saved = read_model(parser.parse_args().run)
    # Its images' signatures would double its size, and no grade is scored against them.
    none = ImageSet(*(column[:0] for column in saved.trained_on))
    shutil.rmtree(GRADABILITY, ignore_errors=True)
    write_model(GRADABILITY, dataclasses.replace(saved, trained_on=none, tuned_on=none))


if __name__ == "__main__":
    main()
