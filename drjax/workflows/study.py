"""Trains the runs of a study that are not finished yet, each in a process of its own.

A process's end frees all its memory, on the device too, and a crash takes only that run with it.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection

from drjax.errors import UserError
from drjax.runs.data import Sources
from drjax.runs.folder import RunState
from drjax.runs.study import Cell
from drjax.runtime.command import start_command, stop_as_on_ctrl_c
from drjax.runtime.process import tune_process


def train_cells(cells: Sequence[Cell], sources: Sources) -> Iterator[tuple[Cell, str]]:
    """Trains or resumes each run in turn. Yields those that fail, with the reason, and goes on."""
    for cell in cells:
        try:
            if cell.state() is RunState.FINISHED and cell.folder.report_file.exists():
                continue
        except UserError as error:
            yield cell, str(error)
            continue
        print(f"\n{cell}", flush=True)
        if reason := train_apart(cell, sources):
            yield cell, reason


def train_apart(cell: Cell, sources: Sources) -> str | None:
    """Returns why the run failed, if it did. Ctrl-C lets the run save, then raises as usual."""
    context = multiprocessing.get_context("spawn")  # JAX's threads do not survive a fork
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_train, args=(cell, sources, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        return _cause_of_death(process.exitcode or 0)
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        process.join()
        receiver.close()


def _cause_of_death(status: int) -> str:
    if status == -9:  # SIGKILL, which Windows has no name for
        return "Its process was killed, which often means that the machine ran out of memory."
    return f"Its process ended with status {status}."


def _train(cell: Cell, sources: Sources, outcome: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study passes Ctrl-C on, as SIGTERM
    threading.Thread(target=_end_with_the_study, daemon=True).start()
    start_command()
    tune_process()
    from drjax.workflows.train import train  # slow to import, and only this process trains

    stop_as_on_ctrl_c()
    try:
        train(cell.config(), cell.seed, cell.folder.path, sources, cell.name)
        outcome.send(None)
    except UserError as error:
        outcome.send(str(error))
    except KeyboardInterrupt:
        outcome.send(
            "It was stopped. Its training so far is saved, so running the study again resumes it."
        )
    except Exception as error:
        outcome.send(f"{type(error).__name__}: {error}")
        raise  # for its traceback


def _end_with_the_study() -> None:
    """A run that outlived a killed study would keep its folder locked against the next one."""
    if study := multiprocessing.parent_process():
        study.join()
        os._exit(1)
