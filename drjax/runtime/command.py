"""What a process that runs one of the commands sets for itself. Importing sets nothing."""

import gc
import io
import signal
import sys

from absl import flags, logging


def start_command() -> None:
    """Call it before the slow imports."""
    gc.set_threshold(100_000)  # importing and tracing make millions of objects that stay
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    flags.FLAGS.mark_as_parsed()  # grain and Orbax read absl's flags
    logging.set_verbosity(logging.ERROR)


def stop_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM, and a closed terminal's SIGHUP unless `nohup` has it ignored."""
    hangup = getattr(signal, "SIGHUP", None)  # Windows has none
    heeded = [hangup] if hangup and signal.getsignal(hangup) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


def stop_as_on_ctrl_c() -> None:
    """Makes the other `stop_signals` raise KeyboardInterrupt, so that all clean up alike."""
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, signal.default_int_handler)
