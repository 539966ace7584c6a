import os
from pathlib import Path

import jax
import pytest
import tiny
from hypothesis import settings

from drjax import tune_process

jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("DRJAX_TEST_CACHE") or str(tmp_path_factory.mktemp("cache"))
        patch.setenv("DRJAX_CACHE", folder)
        tune_process()  # each function is then compiled once, for all tests and their subprocesses
        yield


@pytest.fixture(scope="session")
def real_data():
    if "DRJAX_TEST_DATA" not in os.environ:
        pytest.skip("DRJAX_TEST_DATA names no folder of real photographs")
    return Path(os.environ["DRJAX_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of `tiny.py`. Copy it before changing it."""
    from drjax.workflows.train import Sources, train

    folder = tmp_path_factory.mktemp("runs") / "tiny"
    train(tiny.get_config(), 1, folder, Sources(), "tiny")
    return folder
