import jax
import numpy as np
import pytest

from drjax.errors import UserError
from drjax.model.loops import barrier
from drjax.runtime import devices
from drjax.runtime.memory import explain_out_of_memory


def test_a_batch_that_the_devices_do_not_divide_is_refused():
    with pytest.raises(UserError, match=r"batch of 7 .* 2 devices.*`config.batch_size=8"):
        devices.check_batch_size(7)
    with pytest.raises(UserError, match=r"in each of 3 parts.*batch_size=12"):
        devices.check_batch_size(9, accumulation_steps=3)


def test_running_out_of_memory_names_the_batch_size():
    terabytes = devices.Pmapped(lambda x, _: barrier(jax.numpy.full((2**20, 2**20), x)).sum())
    with (
        pytest.raises(UserError, match=r"batch of 16 does not fit.*`config.batch_size=8"),
        explain_out_of_memory(16, "config.batch_size"),
    ):
        terabytes(devices.replicate(np.float32(1)), np.zeros(2))


@pytest.mark.parametrize(
    ("message", "raised"),
    [("RESOURCE_EXHAUSTED: Out of memory", UserError), ("INTERNAL", jax.errors.JaxRuntimeError)],
)
def test_only_a_gpus_memory_errors_are_explained(message, raised):
    with pytest.raises(raised), explain_out_of_memory(16, "config.batch_size"):
        raise jax.errors.JaxRuntimeError(message)
