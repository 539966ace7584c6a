"""Starts and watches real processes, for the tests of killing and of several hosts."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

TESTS = Path(__file__).parent
PATIENCE = 600  # seconds; only a hang comes near it


@contextlib.contextmanager
def running(*arguments, devices=2, **variables):
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def flags_of(folder):
    """Those that train what the fixture `tiny_run` holds."""
    return [f"--config={TESTS / 'tiny.py'}", "--seed=1", f"--workdir={folder}"]


def launch(folder, *flags, **options):
    return running(TESTS.parent / "launch.py", *flags_of(folder), *flags, **options)


def output_of(process, status=0):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, output
    return output


def freeze_when(condition, process):
    """Returns with the process stopped at a moment when the condition holds."""
    deadline = time.monotonic() + PATIENCE
    while True:
        if condition():
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if condition():
                return
            process.send_signal(signal.SIGCONT)
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def saved_steps(folder):
    return [int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdigit()]


def free_loopback_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"
