"""Turns running out of memory into advice. It does not import JAX."""

import contextlib
from collections.abc import Iterator

from drjax.errors import UserError


@contextlib.contextmanager
def explain_out_of_memory(batch_size: int, setting: str = "batch_size") -> Iterator[None]:
    """Names a smaller value for the `setting` that holds the batch's size."""
    try:
        yield
    except (MemoryError, RuntimeError, ValueError) as error:  # JAX raises the last two
        cause = str(error).partition("\n")[0]
        exhausted = "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower()
        if not (exhausted or isinstance(error, MemoryError)):
            raise
        raise UserError(
            f"A batch of {batch_size} does not fit the device's memory ({cause}). "
            f"Try `{setting}={max(batch_size // 2, 1)}`."
        ) from error
