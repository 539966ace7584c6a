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


def stop_as_on_ctrl_c() -> None:
    """Makes SIGTERM raise KeyboardInterrupt, so that both clean up alike."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
