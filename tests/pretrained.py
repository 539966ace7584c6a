import os

import pytest

from drjax.errors import UserError
from drjax.model.weights import load_backbone


def fetched(name):
    """A backbone's pretrained weights. Without a network the test is skipped, but never in CI."""
    try:
        return load_backbone(name)
    except UserError as error:
        if "could not be fetched" not in str(error) or os.environ.get("CI"):
            raise
        pytest.skip("the pretrained weights cannot be fetched")
