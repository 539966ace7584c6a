"""Trains a model: python launch.py --config=configs/full.py --seed=1"""

import sys

from drjax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
