import platform
import subprocess
import sys

import pytest

MEGABYTE = 2**20
# Each call uses a new place, as if a small block had hemmed the last one in.
CALLS = """
import ctypes, sys
from drjax.runtime import allocator

allocator.keep_freed_memory()
libc, scratch = allocator._glibc(), 100 * 2**20
places = [(libc.malloc(scratch), libc.malloc(2**20))[0] for _ in range(10)]
watch, start, resident = allocator.ScratchWatch(scratch), allocator._resident(), []
for place in places:
    ctypes.memset(place, 1, scratch)
    libc.free(place)
    resident.append(allocator._resident() - start)
    if sys.argv[1] == "watched":
        watch.after_call()
print(max(resident))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep memory")
def test_a_scratch_that_keeps_moving_does_not_pile_up():
    def most(how):
        return int(subprocess.check_output([sys.executable, "-c", CALLS, how])) / MEGABYTE

    assert most("unwatched") > 900
    assert most("watched") < 500
