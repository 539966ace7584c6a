import os
import signal
import subprocess
import sys

import pytest

from drjax.runtime.command import stop_as_on_ctrl_c, stop_signals

COMPILE = """
import sys
from drjax.runtime import command, memory, process
process.tune_process()
assert "jax" not in sys.modules
import jax
from drjax.files import cache_dir

def compiled(size):
    jax.clear_caches()
    assert jax.jit(jax.lax.neg)(jax.device_put(jax.numpy.ones(size))).shape == (size,)
    return set((cache_dir() / "compiled").glob("jit_neg-*"))

(damaged,) = compiled(1)
(sound,) = compiled(2) - {damaged}
whole, written = damaged.stat().st_size, sound.stat().st_mtime_ns
for size in (whole // 2, 0):
    damaged.write_bytes(damaged.read_bytes()[:size])
    compiled(1)
    assert damaged.stat().st_size > 0.9 * whole and sound.stat().st_mtime_ns == written
"""


def test_a_process_is_tuned_before_jax_and_its_compilation_cache_heals_silently(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if "JAX_COMP" not in name}
    variables = inherited | {"DRJAX_CACHE": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def handlers():
    before = {number: signal.getsignal(number) for number in (signal.SIGHUP, signal.SIGTERM)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_a_hangup_stops_a_command_unless_nohup_ignores_it(handlers):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    stop_as_on_ctrl_c()
    assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    signal.signal(signal.SIGHUP, lambda *_: None)
    stop_as_on_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGHUP)


def test_a_platform_may_lack_the_hangup(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    assert stop_signals() == [signal.SIGINT, signal.SIGTERM]
